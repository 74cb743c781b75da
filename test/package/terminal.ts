import { once } from 'node:events';
import { onTestFinished } from 'vitest';
import { start } from './commands.js';

const quote = (word: string) => `'${word.replaceAll("'", `'\\''`)}'`;

/** Starts a command on a real pseudo-terminal, which the `script` program provides. */
export function startOnTerminal(command: string[]) {
  const line = `exec ${command.map(quote).join(' ')}`;
  // The `script` of macOS wants a terminal or a true pipe as its input, and Node gives it a socket.
  const script =
    process.platform === 'darwin'
      ? ['bash', '-c', 'exec script -q /dev/null sh -c "$0" < <(cat)', line]
      : ['script', '--quiet', '--return', '--command', line, '/dev/null'];
  const { child, ended, output } = start(script, { stdio: 'pipe', env: { SHELL: '/bin/sh' } });
  onTestFinished(() => void child.kill());

  return {
    ended,
    /** Types `keys` once `prompt` has appeared. */
    async answer(prompt: string, keys: string) {
      while (!output().includes(prompt)) await once(child.stdout, 'data');
      child.stdin.write(keys);
    },
  };
}
