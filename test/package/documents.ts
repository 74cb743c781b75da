import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './commands.js';

const markdownIn = (folder: string) =>
  readdirSync(join(root, folder))
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(folder, name));

/** The README and the pages of docs/. */
export const documents = ['README.md', ...markdownIn('docs')].map((path) => ({
  path,
  text: readFileSync(join(root, path), 'utf8'),
}));
