import puppeteer from 'puppeteer-core';
import { onTestFinished } from 'vitest';
import { findProgram } from './programs.js';

/** Keeps the services of Firefox off the network. An address needs no look-up. */
const OFFLINE = {
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
  'network.dns.disabled': true,
};

/** Opens a page in the stock Firefox, over WebDriver BiDi. Playwright needs a build of its own. */
export async function openInFirefox(url) {
  const browser = await puppeteer.launch({
    browser: 'firefox',
    executablePath: findProgram('firefox-esr'),
    extraPrefsFirefox: OFFLINE,
  });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.goto(url);
  return page;
}
