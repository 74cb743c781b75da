import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fail, succeeds } from './run.js';

/** The programs that the tests start, and the packages that hold them. */
const PROGRAMS = {
  'redis-server': { apt: 'redis-server', brew: 'redis' },
  initdb: { apt: 'postgresql', brew: 'postgresql' },
  pgbouncer: { apt: 'pgbouncer', brew: 'pgbouncer' },
  mariadbd: { apt: 'mariadb-server', brew: 'mariadb' },
  memcached: { apt: 'memcached', brew: 'memcached' },
  chromium: { apt: 'chromium', brew: 'chromium' },
  'firefox-esr': { apt: 'firefox-esr', brew: 'firefox@esr' },
  ps: { apt: 'procps' },
  script: { apt: 'bsdutils' },
  git: { apt: 'git', brew: 'git' },
};

const DEBIAN_POSTGRES = '/usr/lib/postgresql';

/**
 * Installs those of the programs that are missing: at once for root and in CI, and after asking on
 * a terminal. Anywhere else it ends the script with the command to run.
 */
export async function installPrograms(programs) {
  const missing = [...new Set(programs)].filter((program) => !isInstalled(program));
  if (missing.length === 0) return;

  console.error(`These programs are needed and missing: ${missing.join(', ')}.`);
  const packagesFor = (manager) => missing.flatMap((program) => PROGRAMS[program][manager] ?? []);
  if (isInstalled('apt-get')) return installWithApt(packagesFor('apt'));
  fail(
    `Put them on the PATH and try again. With Homebrew:\n  brew install ${packagesFor('brew').join(' ')}`,
  );
}

async function installWithApt(packages) {
  const install = ['install', '--yes', '--no-install-recommends', ...packages];
  const isRoot = process.getuid() === 0;
  const sudo = isRoot ? [] : ['sudo'];
  const command = [...sudo, 'apt-get', ...install].join(' ');
  if (!sudo.every(isInstalled)) {
    fail(`Run this as root and try again:\n  apt-get ${install.join(' ')}`);
  }
  if (!isRoot && !isInCi() && !(await userAgreesTo(command))) {
    fail(`Run this and try again:\n  ${command}`);
  }

  console.error(`Installing Debian's packages, which may start system services:\n  ${command}`);
  const [program, ...args] = [...sudo, 'env', 'DEBIAN_FRONTEND=noninteractive', 'apt-get'];
  // One unreachable source fails the update, and the packages may well come from another.
  await succeeds(program, [...args, 'update']);
  if (await succeeds(program, [...args, ...install])) return;
  fail(`That failed. Run it yourself and try again:\n  ${command}`);
}

function isInCi() {
  return !/^(|0|false|no|off)$/i.test(process.env.CI?.trim() ?? '');
}

async function userAgreesTo(command) {
  if (!process.stdin.isTTY || !process.stderr.isTTY) return false;
  process.stderr.write(
    `This installs them, and may start system services:\n  ${command}\nRun it now? [y/N] `,
  );
  const lines = createInterface({ input: process.stdin });
  // Unlike `question()`, this also returns when the user ends the input with Ctrl-D.
  const { value: answer = '' } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  return /^y(es)?$/i.test(answer.trim());
}

function isInstalled(program) {
  return pathOfProgram(program) !== undefined;
}

/** Where a program is, if it is installed. */
export function pathOfProgram(program) {
  // Debian keeps the database servers off an ordinary user's PATH.
  const versions = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES) : [];
  const folders = [
    ...process.env.PATH.split(delimiter),
    '/usr/sbin',
    ...versions.reverse().map((version) => join(DEBIAN_POSTGRES, version, 'bin')),
  ];
  return folders.map((folder) => join(folder, program)).find(existsSync);
}
