import axe from 'axe-core';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { findProgram } from './programs.js';

const OFFLINE = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];

/** Starts the `chromium` on PATH, with its own networking off. */
function launchChromium(args = []) {
  return chromium.launch({ executablePath: findProgram('chromium'), args: [...OFFLINE, ...args] });
}

const VIEWPORT = { width: 1280, height: 720 };

/**
 * Gives a test file one browser, and returns the function that opens an address in it. Tests share
 * one page, which spares a process for each. One that passes `options` gets its own, which it may
 * change for good. An uncaught error or a breach of the content security policy fails the test.
 */
export function useBrowser(args = []) {
  let browser, shared;
  const newPage = (options) =>
    browser.newPage({ timezoneId: 'UTC', viewport: VIEWPORT, ...options });
  beforeAll(async () => void (browser = await launchChromium(args)));
  afterAll(() => browser?.close());

  return async function open(url, options = undefined) {
    const page = options ? await newPage(options) : (shared ??= await newPage());
    const faults = [];
    page.setDefaultTimeout(50_000);
    page.on('pageerror', (error) => faults.push(error.message));
    page.on(
      'console',
      (line) => /Content.Security.Policy/.test(line.text()) && faults.push(line.text()),
    );
    onTestFinished(async () => {
      await (page === shared ? reset(page) : page.close());
      expect(faults).toEqual([]);
    });
    await page.goto(url);
    return page;
  };
}

async function reset(page) {
  for (const event of ['pageerror', 'console', 'request']) page.removeAllListeners(event);
  await page.goto('about:blank');
  await page.unrouteAll();
  await page.emulateMedia({ colorScheme: 'light' });
  await page.setViewportSize(VIEWPORT);
}

/** Waits for the page to show `text`. */
export function sees(scope, text) {
  return scope.getByText(text).first().waitFor();
}

export function button(scope, name) {
  return scope.getByRole('button', { name, exact: true });
}

/** Checks the screen with axe, and that it fits: wide and light, and then narrow and dark. */
export async function expectAccessible(page) {
  const before = page.viewportSize();
  await page.evaluate(axe.source);
  for (const [colorScheme, width] of [
    ['light', 1280],
    ['dark', 340],
  ]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    const { violations } = await page.evaluate('axe.run({ preload: false })');
    expect(violations.map(({ id, nodes }) => `${width} ${id}: ${nodes[0].html}`)).toEqual([]);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);
  }
  await page.setViewportSize(before);
}
