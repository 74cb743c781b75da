import { rm } from 'node:fs/promises';
import { expect, it } from 'vitest';
import { FAULT_KINDS } from './faults.js';
import { type RunOptions, runUnderFaults } from './run.js';

const TRUE_CLOCKS = FAULT_KINDS.filter((kind) => kind !== 'clock-step');
const ALWAYS_EXERCISED = [
  'unique identities',
  'debounced identities',
  'ordered jobs that waited for another',
  'runs under a limit or a rate',
  'resumable occurrences',
  'backfilled runs',
  'stored schedules, edits during a run',
  'runs that were replaced',
];

async function figuresOfPassingRun(options: Omit<RunOptions, 'seed' | 'occurrences'>) {
  const { violations, figures, directory } = await runUnderFaults({
    seed: 1,
    occurrences: 1500,
    ...options,
  });
  expect(Object.values(violations).flat(), `The history is in ${directory}`).toEqual([]);
  await rm(directory, { recursive: true });
  return figures;
}

it.each([
  { server: 'redis', clocks: 'wrong', only: FAULT_KINDS },
  { server: 'redis', clocks: 'true', only: TRUE_CLOCKS },
  { server: 'postgres', clocks: 'true', only: TRUE_CLOCKS },
  { server: 'distant-redis', clocks: 'true', only: TRUE_CLOCKS },
  { server: 'capped-redis', clocks: 'wrong', only: FAULT_KINDS },
] as const)('keeps every guarantee on $server, with $clocks clocks', async ({ server, only }) => {
  const figures = await figuresOfPassingRun({ server, only, faults: 40, isMachineBusy: true });

  for (const kind of only) expect(figures[`faults, ${kind}`]).toBeGreaterThan(0);
  for (const figure of ALWAYS_EXERCISED) expect(figures[figure], figure).toBeGreaterThan(0);
});

it('keeps locks through blocked event loops', async () => {
  const figures = await figuresOfPassingRun({
    server: 'redis',
    faults: 20,
    only: ['blocked-loop'],
  });

  expect(figures['runs that outlasted their lease in a blocked loop']).toBeGreaterThan(0);
});
