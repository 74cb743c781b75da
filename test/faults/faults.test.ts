import { rm } from 'node:fs/promises';
import { describe, expect, it } from 'vitest';
import { drawFaults, FAULT_KINDS } from './faults.js';
import { runUnderFaults } from './run.js';
import { runUsualRecipe } from './usual-recipe.js';

const ON_A_LOADED_MACHINE = { timeout: 300_000 };

it('draws the same faults from the same seed', () => {
  const draw = (seed) => {
    const faults = drawFaults(seed);
    return Array.from({ length: 100 }, () => faults.next().value);
  };

  expect(draw(1)).toEqual(draw(1));
  expect(draw(1)).not.toEqual(draw(2));
});

describe.each(['redis', 'postgres'] as const)('on %s', (server) => {
  it('keeps every guarantee through each kind of fault', ON_A_LOADED_MACHINE, async () => {
    const goal = { occurrences: 300, faults: FAULT_KINDS.length };

    const { violations, figures, directory } = await runUnderFaults({ server, seed: 1, ...goal });

    expect(Object.values(violations).flat(), `The history is in ${directory}`).toEqual([]);
    expect(figures.occurrences).toBeGreaterThanOrEqual(goal.occurrences);
    for (const kind of FAULT_KINDS) expect(figures[`faults, ${kind}`]).toBeGreaterThan(0);
    expect(figures['unique identities']).toBeGreaterThan(0);
    expect(figures['debounced identities']).toBeGreaterThan(0);
    await rm(directory, { recursive: true });
  });
});

it('fails the usual recipe under 300 ms of skew', async () => {
  const { violations, directory } = await runUsualRecipe(5);

  expect(violations['no occurrence started twice']).not.toEqual([]);
  await rm(directory, { recursive: true });
});
