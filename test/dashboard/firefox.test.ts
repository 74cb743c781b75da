import { expect, it } from 'vitest';
import { openInFirefox } from './firefox.js';
import { oneTask, serve } from './serve.js';

it('lists a task, runs it and draws its timeline in Firefox', async () => {
  const { url, cluster } = await serve(oneTask);
  const page = await openInFirefox(url);

  await page.locator('button[aria-label="Run now: invoices"]').click();
  await page.locator('dialog button.primary').click();
  await page.waitForSelector('table .mark.succeeded');
  expect(cluster.runs()).toHaveLength(1);

  await page.locator('a[href="#view=timeline"]').click();
  const tick = await page.waitForSelector('.lane .tick');
  expect((await tick.boundingBox()).height).toBeCloseTo(16);
}, 120_000);
