import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';
import { root } from '../../scripts/shared/run.js';

/** Gives a run of vitest a folder in the repository, where programs can find its packages. */
export default async function provideScratchFolder(project: TestProject) {
  await mkdir(join(root, '.tmp'), { recursive: true });
  const folder = await mkdtemp(join(root, '.tmp/run-'));
  project.provide('scratch', folder);
  return () => rm(folder, { recursive: true, force: true });
}
