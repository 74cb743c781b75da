import { Redis } from 'ioredis';
import { startRedis } from '../../test/support/redis-server.js';

export type BenchRedis = Awaited<ReturnType<typeof startBenchRedis>>;

/** A Redis of the benchmark's own, and its meters. */
export async function startBenchRedis() {
  const server = await startRedis();
  const admin = new Redis(server.url);

  async function info() {
    const text = await admin.info();
    return (field: string) => new RegExp(`^${field}:(.*)$`, 'm').exec(text)![1]!;
  }

  async function totals() {
    const field = await info();
    return {
      cpuMicros: (Number(field('used_cpu_sys')) + Number(field('used_cpu_user'))) * 1e6,
      commands: Number(field('total_commands_processed')),
    };
  }

  return {
    url: server.url,
    port: server.port,
    version: (await info())('redis_version'),
    empty: () => admin.flushall(),
    /** Resolves to a function that says what Redis has used since. */
    async meter() {
      const before = await totals();
      return async () => {
        const after = await totals();
        return {
          cpuMicros: after.cpuMicros - before.cpuMicros,
          // The first reading was a command too.
          commands: after.commands - before.commands - 1,
        };
      };
    },
    async stop() {
      admin.disconnect();
      await server.stop();
    },
  };
}
