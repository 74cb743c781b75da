// Runs every check and every test, or with arguments only the tests that they select.
// It first installs and builds what those tests need, and nothing else.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { BUILDS } from './shared/build.js';
import { installPackages } from './shared/packages.js';
import { installPrograms } from './shared/programs.js';
import { readJson, root, run, succeeds } from './shared/run.js';

const CHECKS = ['lint', 'typecheck'];

const selection = process.argv.slice(2);
let outcome = { passed: 0, failures: ['FAILED: the run ended early'] };
process.once('exit', () => {
  for (const failure of outcome.failures) console.log(failure);
  console.log(`${outcome.passed} passed, ${outcome.failures.length} failed`);
});

const folder = mkdtempSync(join(tmpdir(), 'scheduling-report-'));
process.once('exit', () => rmSync(folder, { recursive: true }));

await installPackages();
await provideFor(await selectedFiles());
const [failedChecks, { passed, failures }] = await Promise.all([
  selection.length === 0 ? runChecks() : [],
  runTests(),
]);
outcome = { passed, failures: [...failedChecks, ...failures] };
process.exitCode = outcome.failures.length === 0 ? 0 : 1;

async function selectedFiles() {
  const list = join(folder, 'files.json');
  await run('vitest', ['list', '--filesOnly', `--json=${list}`, ...selection]);
  return readJson(list).map(({ file }) => file);
}

async function provideFor(files) {
  // Imported late, because a fresh clone has only now installed what it imports.
  const { needsOf } = await import('./shared/needs.js');
  const needs = await Promise.all(files.map(needsOf));
  await installPrograms(needs.flatMap(({ programs }) => programs));
  for (const build of new Set(needs.flatMap(({ builds }) => builds))) await BUILDS[build]();
}

/** They run beside the tests, at a lower priority, since they have no clock to keep up with. */
async function runChecks() {
  const failures = [];
  for (const check of CHECKS) {
    const hasPassed = await succeeds('nice', ['npm', 'run', check]);
    if (!hasPassed) failures.push(`FAILED: npm run ${check}`);
  }
  return failures;
}

async function runTests() {
  const report = join(folder, 'report.json');
  const reporters = ['--reporter=default', '--reporter=json', `--outputFile.json=${report}`];
  const args = ['run', '--allowOnly=false', ...reporters, ...selection];
  const isClean = await succeeds('vitest', args, { env: { NODE_ENV: 'test' } });

  const { testResults = [], numPassedTests = 0 } = existsSync(report) ? readJson(report) : {};
  const failed = testResults.flatMap(failuresIn);
  if (!isClean && failed.length === 0) failed.push('FAILED: vitest, outside any test (see above)');
  return { passed: numPassedTests, failures: failed };
}

function failuresIn(file) {
  const path = relative(root, file.name);
  const failed = file.assertionResults
    .filter(({ status }) => status !== 'passed')
    .map(({ status, fullName }) => {
      const label = status === 'failed' ? 'FAILED' : `NOT RUN (${status}), which counts as failed`;
      return `${label}: ${path} > ${fullName}`;
    });
  return file.status === 'failed' && failed.length === 0 ? [`FAILED: ${path}`] : failed;
}
