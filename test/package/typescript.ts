import ts from 'typescript';

/** A strict program with the options of a Nest app, and `overrides` as tsconfig.json has them. */
export function createProgram(files: string[], folder: string, overrides = {}) {
  const settings = {
    target: 'ES2022',
    lib: ['ES2023'],
    module: 'nodenext',
    types: ['node'],
    strict: true,
    experimentalDecorators: true,
    noEmit: true,
    ...overrides,
  };
  const { options, errors } = ts.convertCompilerOptionsFromJson(settings, folder);
  if (errors.length > 0) throw new Error(errors.map(describeProblem).join('\n'));
  const host = { ...ts.createCompilerHost(options), getCurrentDirectory: () => folder };
  return ts.createProgram(files, options, host);
}

/** The compiler's complaints about its options, and about the files whose path `matters`. */
export function problemsIn(program: ts.Program, matters: (path: string) => boolean) {
  const files = program.getSourceFiles().filter(({ fileName }) => matters(fileName));
  return [
    ...program.getOptionsDiagnostics(),
    ...files.flatMap((file) => program.getSyntacticDiagnostics(file)),
    ...files.flatMap((file) => program.getSemanticDiagnostics(file)),
  ].map(describeProblem);
}

function describeProblem({ file, start, messageText }: ts.Diagnostic) {
  const place = file && `${file.fileName}:${file.getLineAndCharacterOfPosition(start).line + 1}`;
  return `${place ?? 'options'}: ${ts.flattenDiagnosticMessageText(messageText, '\n')}`;
}
