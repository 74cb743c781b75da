import { createRequire } from 'node:module';
import { join } from 'node:path';
import ts from 'typescript';
import { beforeAll, describe, expect, it } from 'vitest';
import { manifest, root, run } from './commands.js';
import { documents } from './documents.js';
import { createProgram } from './typescript.js';

const entries = Object.entries(manifest.exports)
  .filter(([, files]) => files.import)
  .map(([path, files]) => ({
    name: manifest.name + path.slice(1),
    types: join(root, files.import.replace(/\.js$/, '.d.ts')),
  }));
let program, checker;

beforeAll(async () => {
  await run(['npm', 'run', 'build']);
  const files = entries.map(({ types }) => types);
  program = createProgram(files, root);
  checker = program.getTypeChecker();
});

describe.each(entries)('$name', ({ name, types }) => {
  it('has a doc comment on every export, and on every method of a class', () => {
    const names = exportsOf(types).flatMap(([exported, symbol]) => [
      [exported, symbol],
      ...methodsOf(symbol).map((method) => [`${exported}.${method.name}`, method]),
    ]);
    const bare = names.filter(([, symbol]) => symbol.getDocumentationComment(checker).length === 0);

    expect(names).not.toEqual([]);
    expect(bare.map(([label]) => label)).toEqual([]);
  });

  it('exports no value that the docs do not mention', () => {
    const isMentioned = (value) => documents.some(({ text }) => text.match(`\\b${value}\\b`));

    expect(valuesOf(types).filter((value) => !isMentioned(value))).toEqual([]);
  });

  it.each([
    ['import', 'module', `await import('${name}')`],
    ['require', 'commonjs', `require('${name}')`],
  ])('gives %s exactly the values that its types declare', async (_, format, load) => {
    const script = `console.log(JSON.stringify(Object.keys(${load})))`;
    const loaded = JSON.parse(await run(['node', `--input-type=${format}`, '--eval', script]));

    expect(loaded.sort()).toEqual(valuesOf(types).sort());
  });
});

it('keeps the files behind the entry points out of reach', () => {
  const { resolve } = createRequire(import.meta.url);

  expect(() => resolve('nestjs-scheduling/dist/cjs/locks/lease.js')).toThrow(/not defined by/);
});

function exportsOf(file: string) {
  const entry = checker.getSymbolAtLocation(program.getSourceFile(file));
  return checker.getExportsOfModule(entry).map((symbol) => {
    const isAlias = symbol.flags & ts.SymbolFlags.Alias;
    return [symbol.name, isAlias ? checker.getAliasedSymbol(symbol) : symbol, symbol];
  });
}

function valuesOf(file: string) {
  const isTypeOnly = (alias) => alias.declarations.some(ts.isTypeOnlyImportOrExportDeclaration);
  return exportsOf(file)
    .filter(([, symbol, alias]) => symbol.flags & ts.SymbolFlags.Value && !isTypeOnly(alias))
    .map(([name]) => name);
}

function methodsOf(symbol: ts.Symbol) {
  const members = checker.getPropertiesOfType(checker.getDeclaredTypeOfSymbol(symbol));
  const statics = symbol.exports?.values() ?? [];
  return [...members, ...statics].filter(
    ({ valueDeclaration }) =>
      valueDeclaration?.kind === ts.SyntaxKind.MethodDeclaration &&
      valueDeclaration.getSourceFile().fileName.startsWith(join(root, 'dist')) &&
      !(
        ts.getCombinedModifierFlags(valueDeclaration) &
        ts.ModifierFlags.NonPublicAccessibilityModifier
      ),
  );
}
