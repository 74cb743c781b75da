import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { filesIn, root } from './run.js';

/** Does `work` unless it last succeeded on the same `inputs`, as recorded in `stampFile`. */
export async function unlessUpToDate(stampFile, inputs, work) {
  const stamp = join(root, stampFile);
  const digest = digestOf(inputs.flatMap(filesIn));
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === digest) return;
  await work();
  writeFileSync(stamp, digest);
}

function digestOf(files) {
  const hash = createHash('sha256');
  for (const file of files) hash.update(`${file}\0`).update(readFileSync(join(root, file)));
  return hash.digest('hex');
}
