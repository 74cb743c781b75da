import { fileURLToPath } from 'node:url';
import ts from 'typescript';
import { expect, it } from 'vitest';

it('compiles the decorators only where their types stay honest', () => {
  const file = fileURLToPath(new URL('support/decorator-types.ts', import.meta.url));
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
