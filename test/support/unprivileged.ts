import { execFileSync } from 'node:child_process';
import { chown, mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Spawn options for a server that refuses to run as root. */
export function unprivilegedUser(): { uid?: number; gid?: number } {
  if (process.getuid?.() !== 0) return {};
  const id = (flag: string) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  return { uid: id('-u'), gid: id('-g') };
}

/** A temporary directory for such a server, and the options to spawn it there. */
export async function unprivilegedDirectory(name: string) {
  const directory = await mkdtemp(join(tmpdir(), `scheduling-${name}-`));
  const { uid, gid } = unprivilegedUser();
  if (uid !== undefined && gid !== undefined) await chown(directory, uid, gid);
  return { directory, spawnOptions: { uid, gid, cwd: directory } };
}
