// Fails if the files of a folder import each other in a circle. Unlike knip, it counts types too.
// Usage: node scripts/import-circles.js <folder>
import { readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import ts from 'typescript';
import { fail, filesIn, root } from './shared/run.js';

const files = filesIn(process.argv[2]).filter((path) => /\.tsx?$/.test(path));
const imports = new Map(files.map((file) => [file, importsOf(file)]));

const circles = files.map(shortestCircleFrom).filter(Boolean);
const distinct = new Map(circles.map((circle) => [String(circle.slice(1).sort()), circle]));
const lines = [...distinct.values()]
  .sort((a, b) => a.length - b.length)
  .map((circle) => `  ${circle.join(' -> ')}`);
if (lines.length > 0) fail(`These files import each other in a circle:\n${lines.join('\n')}`);

function importsOf(file) {
  const { importedFiles } = ts.preProcessFile(readFileSync(resolve(root, file), 'utf8'));
  const stems = importedFiles
    .filter(({ fileName }) => fileName.startsWith('.'))
    .map(({ fileName }) => join(dirname(file), fileName).replace(/\.[jt]sx?$/, ''));
  return files.filter((other) => stems.includes(other.replace(/\.tsx?$/, '')));
}

function shortestCircleFrom(start) {
  // A map's iterator also visits what is added on the way, so this searches breadth first.
  const paths = new Map([[start, [start]]]);
  for (const [file, path] of paths) {
    for (const next of imports.get(file)) {
      if (next === start) return [...path, start];
      if (!paths.has(next)) paths.set(next, [...path, next]);
    }
  }
}
