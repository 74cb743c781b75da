import { expect, it } from 'vitest';
import { openShop } from './faults.js';

it('loses, doubles and reorders nothing when processes die and servers stop', async () => {
  const shop = await openShop('1s');

  // One at a time, so that each must first deal with what the last has left.
  for (const step of ['before commit', 'after commit', 'after add', 'before delete']) {
    expect(await shop.startReplica({ step, time: 5 }).ended).toBe('SIGKILL');
  }
  const survivor = shop.startReplica();
  await shop.commitsGoOn();
  const failuresBefore = shop.failures.length;
  await shop.redis.kill();
  await shop.commitsGoOn();
  await shop.redis.restart();
  expect(shop.failures.slice(failuresBefore)).toEqual([]);
  await shop.postgres.restart();
  await shop.commitsGoOn();

  expect(await survivor.finish()).toBe(0);
  expect(await shop.expectNothingWrong()).toBeGreaterThan(30);
});
