import { buildLibrary } from './shared/build.js';

await buildLibrary();
