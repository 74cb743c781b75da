import { fileURLToPath } from 'node:url';

const bundler = fileURLToPath(new URL('../../../scripts/shared/stall-thread.js', import.meta.url));

/**
 * The stall thread's code, as a CommonJS script. It is text, because an app's bundler would leave a
 * file behind. The build replaces this module with the finished script. Run from source, the
 * thread bundles itself first.
 */
export const threadProgram: string = `eval(require(${JSON.stringify(bundler)}).bundleStallThread())`;
