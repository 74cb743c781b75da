// Bundles lib/dashboard/client into a module, so that the page survives an app's own bundler.
import { readFile, rename, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const fromRoot = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const TARGET = fromRoot('lib/dashboard/assets.generated.ts');

/** Writes lib/dashboard/assets.generated.ts. It is also vitest's global setup. */
export default async function buildDashboardAssets() {
  const licence = await readFile(fromRoot('node_modules/preact/LICENSE'), 'utf8');
  const script = await bundle('main.tsx', { js: `/*! Includes Preact.\n\n${licence}*/` });
  const styles = await bundle('styles/index.css');
  const source = [
    '// Written by scripts/dashboard-assets.js from lib/dashboard/client. Do not edit.',
    `export const SCRIPT: string = ${JSON.stringify(script)};`,
    `export const STYLES: string = ${JSON.stringify(styles)};`,
  ];
  const text = `${source.join('\n')}\n`;
  // A build that is listing lib/ meanwhile would take the draft for a change, and start again.
  if (text === (await readFile(TARGET, 'utf8').catch(() => undefined))) return;
  // A compiler or test that is running meanwhile must never see half a file.
  const draft = `${TARGET}.${process.pid}`;
  await writeFile(draft, text);
  await rename(draft, TARGET);
}

async function bundle(entry, banner = {}) {
  const { outputFiles } = await build({
    entryPoints: [fromRoot(`lib/dashboard/client/${entry}`)],
    target: ['chrome123', 'firefox124', 'safari17.5'],
    bundle: true,
    minify: true,
    write: false,
    banner,
  });
  return outputFiles[0].text;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await buildDashboardAssets();
