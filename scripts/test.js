// Runs every check and every test, or with arguments only the tests that they select.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { buildSample } from './shared/build.js';
import { installPrograms, PROGRAMS } from './shared/programs.js';
import { readJson, root, succeeds } from './shared/run.js';

const CHECKS = ['lint', 'typecheck'];

const selection = process.argv.slice(2);
let outcome = { passed: 0, failures: ['FAILED: the run ended early'] };
process.once('exit', () => {
  for (const failure of outcome.failures) console.log(failure);
  console.log(`${outcome.passed} passed, ${outcome.failures.length} failed`);
});

await installPrograms(Object.keys(PROGRAMS));
await buildSample();
const failedChecks = selection.length === 0 ? await runChecks() : [];
const { passed, failures } = await runTests();
outcome = { passed, failures: [...failedChecks, ...failures] };
process.exitCode = outcome.failures.length === 0 ? 0 : 1;

async function runChecks() {
  const failed = [];
  for (const check of CHECKS) {
    if (!(await succeeds('npm', ['run', check]))) failed.push(`FAILED: npm run ${check}`);
  }
  return failed;
}

async function runTests() {
  const folder = mkdtempSync(join(tmpdir(), 'scheduling-report-'));
  process.once('exit', () => rmSync(folder, { recursive: true }));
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
