import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Inside the package, so that programs compiled to here can import it by name. */
export const SCRATCH = join(ROOT, '.tmp/bench');
