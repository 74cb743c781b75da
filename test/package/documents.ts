import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { filesIn, root } from '../../scripts/shared/run.js';

const pages = filesIn('docs').filter((path) => path.endsWith('.md'));

/** The README, the guide for contributors, and the pages of docs/ and its folders. */
export const documents = ['README.md', 'CONTRIBUTING.md', ...pages].map((path) => ({
  path,
  text: readFileSync(join(root, path), 'utf8'),
}));
