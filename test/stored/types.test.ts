import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';
import { createProgram, problemsIn } from '../package/typescript.js';

it('compiles a schedule only with the data of its type', () => {
  const file = fileURLToPath(new URL('schedule-types.ts', import.meta.url));
  const program = createProgram([file], dirname(file));

  expect(program.getSourceFile(file)).toBeDefined();
  expect(problemsIn(program, (path) => path === file)).toEqual([]);
});
