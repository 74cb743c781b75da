import pg from 'pg';
import { describe, expect, it } from 'vitest';
import { NEVER, SharedTimes } from '../../lib/coordination/stall/shared-times.js';
import { memoryStore } from '../../lib/index.js';
import { postgresStore } from '../../lib/stores/postgres/index.js';
import { recipeOf } from '../../lib/stores/recipe.js';
import { redisStore } from '../../lib/stores/redis/index.js';
import { boot } from '../support/app.js';

describe('the boot line', () => {
  it('names a store in which a blocked loop loses its locks, unless maxStall is off', async () => {
    const store = Object.assign(memoryStore(), { name: 'custom', scope: 'cluster' });
    const [on, off] = [await boot([], { store }), await boot([], { store, maxStall: '0s' })];

    expect(on.logs.join()).toMatch(/loses its locks in the custom store, because another thread/);
    expect(off.logs.join()).not.toMatch(/blocked/);
  });

  it.each([600_000, '2d', 'long'])('is never reached with a maxStall of %s', async (maxStall) => {
    await expect(boot([], { store: memoryStore(), maxStall })).rejects.toThrow(/"maxStall"/);
  });
});

describe('the recipe of a store', () => {
  it('has the password that pg hides', () => {
    const store = postgresStore(new pg.Pool({ user: 'shop', password: 'secret' }));

    expect(structuredClone(recipeOf(store)).options).toMatchObject({ password: 'secret' });
  });

  it('is refused if a function is needed to connect', () => {
    const store = postgresStore(new pg.Pool({ password: () => 'secret' }));

    expect(() => recipeOf(store)).toThrow(/"password" option cannot be passed/);
  });

  it('does not pass to a wrapper, which may keep its data elsewhere', () => {
    expect(() => recipeOf(Object.create(redisStore('redis://localhost')))).toThrow(/cannot open/);
  });
});

describe("the stall thread's writes", () => {
  function writtenAt(...moments) {
    const times = new SharedTimes();
    moments.forEach((at, index) =>
      times.noteWrite({ at, confirmedAt: at + 5, ttlMs: NEVER / 2, isFirst: index === 0 }),
    );
    return times;
  }

  it('keep a lease only if they began before it lapsed', () => {
    expect(writtenAt(900, 1400).keptUntil(1000, 900)).toBe(2300);
    expect(writtenAt(998, 1400).keptUntil(1000, 900)).toBe(0);
    expect(writtenAt().keptUntil(1000, 900)).toBeLessThan(1000);
  });

  it('keep a long lease through a gap that ends a short one', () => {
    const times = writtenAt(900, 2000, 2100);

    expect(times.keptUntil(1000, 900)).toBe(0);
    expect(times.keptUntil(1000, 9000)).toBe(11_100);
  });
});
