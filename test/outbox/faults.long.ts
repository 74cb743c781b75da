import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { openShop, STEPS } from './faults.js';

const ROUNDS = Number(process.env.OUTBOX_ROUNDS ?? 5);
const LEASE_MS = 3000;

it('loses, doubles and reorders nothing as three replicas die at every step, among outages', async () => {
  const shop = await openShop(`${LEASE_MS}ms`);
  const deaths = Array.from({ length: ROUNDS }, (_, round) =>
    STEPS.map((step) => ({ step, time: 1 + ((round * 5 + 2) % 9) })),
  ).flat();
  const total = deaths.length;
  let [isDying, outages] = [true, 0];

  async function dieAgainAndAgain() {
    for (let death; (death = deaths.shift());) {
      expect(await shop.startReplica(death).ended).toBe('SIGKILL');
    }
  }

  // Every other outage of a server outlasts the relays' locks.
  async function stopServersInTurn() {
    for (; isDying; outages++) {
      await sleep(4 * LEASE_MS);
      const server = outages % 2 === 0 ? shop.redis : shop.postgres;
      await server.kill();
      await sleep(outages % 4 < 2 ? 1.5 * LEASE_MS : 0);
      await server.restart();
    }
  }

  const stopping = stopServersInTurn();
  await Promise.all([1, 2, 3].map(dieAgainAndAgain)).finally(() => (isDying = false));
  await stopping;
  const survivor = shop.startReplica();
  await shop.commitsGoOn();

  expect(await survivor.finish()).toBe(0);
  const orders = await shop.expectNothingWrong();
  console.log(`${orders} orders, ${total} deaths and ${outages} outages.`);
});
