import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { root, run, scratchFolder } from './commands.js';
import { documents } from './documents.js';
import { createProgram, problemsIn } from './typescript.js';

const CODE_BLOCK = /^[ \t]*```(?:ts|typescript)\b.*\n([\s\S]*?)^[ \t]*```/gm;
const LINK_TO_FILE = /\]\((?!https?:)([^)#]+)/g;
const LINK_TO_HEADING = /\]\((?!https?:)([^)#]*)#([^)]+)/g;

// Inside the repository, where the package's own name resolves to its build.
await mkdir(join(root, '.tmp'), { recursive: true });
const folder = await scratchFolder(join(root, '.tmp'));

const mistake = {
  path: 'mistake.md',
  text: "\n```ts\nimport { No } from 'nestjs-scheduling';\n```",
};
let program;

beforeAll(async () => {
  await run(['npm', 'run', 'build']);
  const files = await Promise.all([...documents, mistake].flatMap(writeSamples));
  program = createProgram(files, root, { moduleDetection: 'force' });
});

function writeSamples({ path, text }) {
  return [...text.matchAll(CODE_BLOCK)].map(async ({ 1: code, index }) => {
    // Padded, so that the compiler's line numbers are those of the page.
    const fenceLine = text.slice(0, index).split('\n').length;
    const file = `${prefixOf(path)}${fenceLine}.ts`;
    await writeFile(file, '\n'.repeat(fenceLine) + code);
    return file;
  });
}

function prefixOf(path: string) {
  return join(folder, `${path.replaceAll('/', '_')}-`);
}

function problemsOn({ path }) {
  const problems = problemsIn(program, (file) => file.startsWith(prefixOf(path)));
  return problems.map((problem) => problem.replace(/^.*?-\d+\.ts/, path));
}

it.each(documents)('compiles every code sample of $path', (page) => {
  expect(problemsOn(page)).toEqual([]);
});

it('names the page and line of a sample that does not compile', () => {
  expect(problemsOn(mistake)).toEqual([expect.stringMatching(/^mistake.md:3: .*member 'No'/)]);
});

it.each(documents)('links $path only to files that exist', ({ path, text }) => {
  const targets = [...text.matchAll(LINK_TO_FILE)].map(([, target]) => target);

  expect(targets.filter((target) => !existsSync(join(root, dirname(path), target)))).toEqual([]);
});

it.each(documents)('links $path only to headings that exist', ({ path, text }) => {
  const isBroken = ([, file, anchor]) => {
    const target = documents.find(
      (page) => page.path === (file ? join(dirname(path), file) : path),
    );
    return !anchorsOf(target?.text ?? '').includes(anchor);
  };

  expect([...text.matchAll(LINK_TO_HEADING)].filter(isBroken).map(([link]) => link)).toEqual([]);
});

function anchorsOf(text: string) {
  return [...text.matchAll(/^#+ (.+)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}
