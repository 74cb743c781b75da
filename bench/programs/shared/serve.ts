import { inspect } from 'node:util';

export type Reply = { result: unknown } | { error: string };

/** Lets the harness call `open`, and then the methods that it returns. */
export function serve(open: (options: never) => Promise<object>): void {
  let methods: object = {
    async open(options: never) {
      methods = await open(options);
      return Object.keys(methods);
    },
  };
  const reply = (message: Reply) => process.send!(message);

  process.on('message', async ({ method, args }: { method: string; args: unknown[] }) => {
    try {
      reply({ result: await Reflect.get(methods, method)(...args) });
    } catch (error) {
      reply({ error: inspect(error) });
    }
  });
  // Only an exit, and not death by a signal, writes the CPU profile.
  for (const event of ['SIGTERM', 'disconnect']) process.once(event, () => process.exit());
}
