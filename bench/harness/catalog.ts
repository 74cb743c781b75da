import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ROOT } from './paths.js';
import type { Scenario } from './scenario.js';

const FOLDER = join(ROOT, 'bench/scenarios');

/** Each file in bench/scenarios exports scenarios, and nothing else. */
export async function loadScenarios(): Promise<Scenario[]> {
  const files = readdirSync(FOLDER).filter((file) => file.endsWith('.ts'));
  const modules = await Promise.all(
    files.map((file) => import(pathToFileURL(join(FOLDER, file)).href)),
  );
  return modules.flatMap((module) => Object.values<Scenario>(module));
}
