import { fileURLToPath } from 'node:url';
import ts from 'typescript';
import { expect, it } from 'vitest';

it('compiles a schedule only with the data of its type', () => {
  const file = fileURLToPath(new URL('schedule-types.ts', import.meta.url));
  const program = ts.createProgram([file], {
    strict: true,
    experimentalDecorators: true,
    module: ts.ModuleKind.NodeNext,
    target: ts.ScriptTarget.ES2023,
    types: ['node'],
  });

  const errors = program.getSemanticDiagnostics(program.getSourceFile(file));

  expect(errors.map((error) => ts.flattenDiagnosticMessageText(error.messageText, '\n'))).toEqual(
    [],
  );
});
