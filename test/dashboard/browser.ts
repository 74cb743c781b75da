import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';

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
  const candidates = (process.env.PATH ?? '').split(delimiter).map((dir) => join(dir, 'chromium'));
  const executablePath = candidates.find((path) => existsSync(path));
  if (!executablePath) throw new Error('The dashboard tests need "chromium" on PATH.');
  return chromium.launch({ executablePath, args: [...OFFLINE, ...args] });
}

/**
 * Gives a test file one browser, and returns the function that opens a page in it. An uncaught
 * error or a breach of the content security policy fails the test.
 */
export function useBrowser(args = []) {
  let browser;
  beforeAll(async () => void (browser = await launchChromium(args)));
  afterAll(() => browser?.close());

  return async function open(url, options = {}) {
    const page = await browser.newPage({ timezoneId: 'UTC', ...options });
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on(
      'console',
      (line) => /Content.Security.Policy/.test(line.text()) && faults.push(line.text()),
    );
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(url);
    return page;
  };
}

/** Waits for the page to show `text`. */
export function sees(scope, text) {
  return scope.getByText(text).first().waitFor();
}

export function button(scope, name) {
  return scope.getByRole('button', { name, exact: true });
}
