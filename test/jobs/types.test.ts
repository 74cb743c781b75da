import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';
import { createProgram, problemsIn } from '../package/typescript.js';

it('compiles the decorators only where their types stay honest', () => {
  const file = fileURLToPath(new URL('support/decorator-types.ts', import.meta.url));
  const program = createProgram([file], dirname(file));

  expect(program.getSourceFile(file)).toBeDefined();
  expect(problemsIn(program, (path) => path === file)).toEqual([]);
});
