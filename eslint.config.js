import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

/** Top to bottom. A folder may import only from the layers below its own. */
const layers = [
  ['cli', 'dashboard', 'testing', 'health'],
  ['nest'],
  ['outbox', 'leader', 'steering'],
  ['tasks', 'jobs'],
  ['coordination'],
  ['calendar', 'stores'],
  ['support'],
];
/** It lies with the other uses of internals, but is for the stores and knows nothing of Nest. */
const DRIVERS = 'nest/compat/drivers';
const nestLayer = layers.findIndex((folders) => folders.includes('nest'));

function importDirection(folder, depth) {
  const forbidden = layers
    .slice(0, depth + 1)
    .flat()
    .filter((other) => other !== folder);
  const patterns = [
    {
      regex: `^(\\.\\./)+(?!${DRIVERS}/)(${forbidden.join('|')})/`,
      message: 'Imports point down the layers only. See docs/internals/architecture.md.',
    },
  ];
  if (depth > nestLayer) {
    patterns.push({ regex: '^@nestjs/', message: `lib/${folder} knows nothing of Nest.` });
  }
  return {
    files: [`lib/${folder}/**`],
    rules: { 'no-restricted-imports': ['error', { patterns }] },
  };
}

export default defineConfig(
  { ignores: ['**/dist/', '.tmp/', 'lib/dashboard/assets.generated.ts'] },
  js.configs.recommended,
  typescript.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: {
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_' }],
      curly: ['error', 'multi-line'],
    },
  },
  {
    files: ['lib/**/*.ts'],
    languageOptions: { parserOptions: { project: 'tsconfig.build.json' } },
    rules: {
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      '@typescript-eslint/no-floating-promises': 'error',
    },
  },
  {
    files: ['lib/dashboard/client/**/*.{ts,tsx}'],
    languageOptions: {
      globals: globals.browser,
      parserOptions: { project: 'lib/dashboard/client/tsconfig.json' },
    },
    rules: { '@typescript-eslint/no-floating-promises': 'error' },
  },
  layers.flatMap((folders, depth) => folders.map((folder) => importDirection(folder, depth))),
  importDirection(DRIVERS, layers.findIndex((folders) => folders.includes('stores')) - 1),
);
