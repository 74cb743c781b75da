import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { pathOfProgram } from '../../scripts/shared/programs.js';

/** Starts a server and resolves once it has printed `ready`. A missing program fails loudly. */
export async function startServer(file: string, args: string[], ready: RegExp, options = {}) {
  const child = spawn(pathOfProgram(file) ?? file, args, {
    stdio: ['ignore', 'pipe', 'pipe'],
    ...options,
  });
  const killOnExit = () => child.kill('SIGKILL');
  process.once('exit', killOnExit);
  child.once('exit', () => process.off('exit', killOnExit));

  let output = '';
  await new Promise<void>((resolve, reject) => {
    const collect = (chunk: Buffer) => {
      output = (output + chunk).slice(-10_000);
      if (ready.test(output)) resolve();
    };
    child.stdout.on('data', collect);
    child.stderr.on('data', collect);
    child.once('error', (cause) => {
      const hint = '`npm test` installs the programs that scripts/shared/needs.js lists.';
      reject(new Error(`Cannot start ${file}. ${hint}`, { cause }));
    });
    child.once('exit', () => reject(new Error(`${file} exited while starting:\n${output}`)));
  });

  return {
    child,
    async stop(signal: NodeJS.Signals = 'SIGKILL') {
      if (child.exitCode !== null || child.signalCode !== null) return;
      child.kill(signal);
      await once(child, 'exit');
    },
  };
}
