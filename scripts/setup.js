// Installs and builds what a command needs. Usage: node scripts/setup.js [--sample] [program...]
import { parseArgs } from 'node:util';
import { buildLibrary, buildSample } from './shared/build.js';
import { installPrograms } from './shared/programs.js';

const { values, positionals } = parseArgs({
  options: { sample: { type: 'boolean' } },
  allowPositionals: true,
});

await installPrograms(positionals);
await (values.sample ? buildSample() : buildLibrary());
