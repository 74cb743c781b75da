import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';

const ENTRY = new URL('../../lib/coordination/stall/thread-main.ts', import.meta.url);

/** The stall thread as one CommonJS script, which requires each package only when it needs it. */
export function bundleStallThread() {
  // Otherwise esbuild starts a thread of its own for this one call.
  process.env.ESBUILD_WORKER_THREADS = '0';
  // Required late, because a fresh clone has yet to install it.
  const { buildSync } = createRequire(import.meta.url)('esbuild');
  // An esbuild that was loaded earlier starts that thread anyway, and it hangs if it inherits this.
  delete process.env.ESBUILD_WORKER_THREADS;
  const { outputFiles } = buildSync({
    entryPoints: [fileURLToPath(ENTRY)],
    bundle: true,
    packages: 'external',
    platform: 'node',
    target: 'node20',
    supported: { 'dynamic-import': false },
    minifyWhitespace: true,
    write: false,
  });
  return outputFiles[0].text;
}
