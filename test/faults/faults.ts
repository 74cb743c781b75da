import { setTimeout as delay } from 'node:timers/promises';
import fc from 'fast-check';
import type { Host } from './host.js';
import type { Mischief } from './proxy.js';
import type { Server } from './servers.js';
import { LEASE_MS, REPLICAS } from './workload.js';

export interface Fault {
  kind: keyof typeof KINDS;
  replica: number;
  /** The wait before it begins. */
  afterMs: number;
  lastsMs: number;
  skewMs: number;
}

export interface Cluster {
  hosts: Host[];
  server: Server;
}

type Inflict = (host: Host, fault: Fault, cluster: Cluster) => Promise<unknown>;

const through =
  (mischief: Mischief): Inflict =>
  (host, { lastsMs }) =>
    host.suffer(() => host.proxy.misbehave(mischief, lastsMs));

/** Each kind of fault, and how many times it comes up in a round. */
const KINDS = {
  kill: { perRound: 3, inflict: (host) => host.kill() },
  sigstop: { perRound: 3, inflict: suspend },
  'blocked-loop': {
    perRound: 3,
    inflict: async (host, { lastsMs }) => (await host.replica()).command('block', lastsMs),
  },
  'clock-step': { perRound: 5, inflict: (host, { skewMs }) => host.setSkew(skewMs) },
  'store-restart': { perRound: 1, inflict: restartStore },
  'rolling-deploy': { perRound: 1, inflict: deployAll },
  'drop-replies': { perRound: 3, inflict: through('drop-replies') },
  'delay-replies': { perRound: 3, inflict: through('delay-replies') },
  'halve-replies': { perRound: 4, inflict: through('halve-replies') },
  'delay-requests': { perRound: 2, inflict: through('delay-requests') },
} satisfies Record<string, { perRound: number; inflict: Inflict }>;

export const FAULT_KINDS = Object.keys(KINDS) as Fault['kind'][];

export const LARGEST_SKEW_MS = 86_400_000;
const SKEWS_MS = [0, 300, 3000, 61_000, LARGEST_SKEW_MS].flatMap((ms) => [ms, -ms]);

/** An endless series that `seed` decides. It opens with one fault of each kind. */
export function* drawFaults(seed: number, chosen = FAULT_KINDS): Generator<Fault, never> {
  const usualRound = chosen.flatMap((kind) => Array(KINDS[kind].perRound).fill(kind));
  const particulars = fc.record({
    replica: fc.nat(REPLICAS - 1),
    afterMs: fc.nat(1000),
    // Within a lease, beyond it, and now and then beyond the five seconds that a call may take.
    lastsMs: fc.oneof(
      { weight: 4, arbitrary: fc.integer({ min: 100, max: 1.75 * LEASE_MS }) },
      { weight: 1, arbitrary: fc.integer({ min: 1.75 * LEASE_MS, max: 7000 }) },
    ),
    skewMs: fc.constantFrom(...SKEWS_MS),
  });
  for (let round = 0; ; round++) {
    const kinds = round === 0 ? chosen : usualRound;
    const whole = { minLength: kinds.length, maxLength: kinds.length };
    const deal = fc.tuple(fc.shuffledSubarray(kinds, whole), fc.array(particulars, whole));
    const [[order, details]] = fc.sample(deal, {
      seed: seed * 10_007 + round,
      numRuns: 1,
      unbiased: true,
    });
    yield* order.map((kind, index) => ({ kind, ...details[index] }));
  }
}

/** Resolves when the fault is over. */
export function inflict(fault: Fault, cluster: Cluster) {
  return KINDS[fault.kind].inflict(cluster.hosts[fault.replica], fault, cluster);
}

async function suspend(host: Host, { lastsMs }: Fault) {
  const replica = await host.replica();
  await host.suffer(async () => {
    replica.signal('SIGSTOP');
    await delay(lastsMs);
    replica.signal('SIGCONT');
  });
}

async function restartStore(_host: Host, { lastsMs }: Fault, { server, hosts }: Cluster) {
  const restart = server.kill().then(async () => {
    await delay(lastsMs / 2);
    await server.restart();
  });
  await Promise.all(hosts.map((host) => host.suffer(() => restart)));
}

async function deployAll(_host: Host, _fault: Fault, { hosts }: Cluster) {
  for (const host of hosts) await host.deploy();
}
