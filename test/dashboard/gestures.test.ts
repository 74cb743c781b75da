import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { button, sees, useBrowser } from './browser.js';
import { oneTask, serve } from './serve.js';

const open = useBrowser();
const TASK_PAGE = '#view=task&task=invoices';

/** Lists the actions that the page sends. */
function actionsOf(page) {
  const actions = [];
  page.on('request', (request) => {
    if (request.method() === 'POST') {
      actions.push(new URL(request.url()).searchParams.get('action'));
    }
  });
  return actions;
}

/** Waits until no button is at work. */
const settled = (page) =>
  page.waitForFunction(() => !document.querySelector('[aria-disabled=true]:not(.pager *)'));

// A mouse counts its clicks, and a touch screen may not.
describe.each([
  [100, 1],
  [300, 1],
  [200, 2],
])('a double click, %i ms apart and counted as %i,', (gapMs, secondCount) => {
  /** The events carry their own times, as those of a hand do, so a slow machine keeps the gap. */
  async function doubleClick(target) {
    await target.hover();
    const box = await target.boundingBox();
    const input = await target.page().context().newCDPSession(target.page());
    const place = { x: box.x + box.width / 2, y: box.y + box.height / 2, button: 'left' };
    const click = (clickCount, at) =>
      ['mousePressed', 'mouseReleased'].map((type) =>
        input.send('Input.dispatchMouseEvent', {
          type,
          ...place,
          clickCount,
          timestamp: at / 1000,
        }),
      );
    const start = Date.now();
    const first = click(1, start);
    await sleep(gapMs);
    await Promise.all([...first, ...click(secondCount, start + gapMs)]);
  }

  it('runs once, and pauses without resuming', async () => {
    const { url, cluster, registry } = await serve(oneTask);
    const page = await open(url + TASK_PAGE);
    const actions = actionsOf(page);

    await doubleClick(button(page, 'Run now: invoices'));
    await settled(page);
    await doubleClick(button(page, 'Pause: invoices'));
    await button(page, 'Resume: invoices').waitFor();

    expect(actions).toEqual(['run', 'pause']);
    expect(cluster.runs()).toHaveLength(1);
    expect((await registry.get('invoices')).paused).toBe(true);
  });

  it('reaches neither the row that moves up nor what lies under a dialog', async () => {
    const names = Array.from({ length: 12 }, (_, index) => `task-${index}`);
    const { url, registry } = await serve((schedule) => {
      for (const name of names) schedule.call(name, () => {}).daily();
    });
    for (const name of names) await registry.pause(name);
    const page = await open(`${url}#view=tasks&filter=paused`);
    const actions = actionsOf(page);

    await doubleClick(button(page, 'Resume: task-0'));
    await sees(page, '1–11 of 11');
    await doubleClick(button(page, 'Run now: task-1'));
    await doubleClick(button(page.getByRole('dialog'), 'Run now'));
    await sees(page.getByRole('table'), 'Succeeded');

    expect(actions).toEqual(['resume', 'run']);
    expect(await page.evaluate(() => getSelection().isCollapsed)).toBe(true);
  });
});

it('acts once while Enter is held', async () => {
  const page = await open((await serve(oneTask)).url + TASK_PAGE);
  const actions = actionsOf(page);

  await button(page, 'Pause: invoices').focus();
  await page.keyboard.down('Enter');
  await button(page, 'Resume: invoices').waitFor();
  for (let repeats = 0; repeats < 3; repeats++) await page.keyboard.down('Enter');
  await page.keyboard.up('Enter');
  await settled(page);

  expect(actions).toEqual(['pause']);
});

it.each(['Try again', 'Run now: invoices'])(
  'says that a run may have started if its answer is lost, and "%s" does not repeat it',
  async (name) => {
    const { url, cluster } = await serve(oneTask);
    const page = await open(url + TASK_PAGE);
    await page.route(/action=run/, (route) => route.fetch().then(() => route.abort()), {
      times: 1,
    });

    await button(page, 'Run now: invoices').click();
    await sees(page.getByRole('status'), 'it may have started');
    await settled(page);
    const outage = { status: 503, json: { ok: false, message: 'The store is unavailable.' } };
    await page.route(/action=run/, (route) => route.fulfill(outage), { times: 1 });
    await button(page, name).press('Enter');
    await sees(page.getByRole('status'), /store is unavailable.*it may have started/);
    await settled(page);
    await button(page, name).click();

    await sees(page.getByRole('status'), 'invoices succeeded.');
    expect(cluster.runs()).toHaveLength(1);
  },
);
