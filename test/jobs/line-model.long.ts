import { describe } from 'vitest';
import { lineModel } from './behaviour/line-model.js';
import { usePostgres, useRedis } from './support/backends.js';

describe('on Redis', () => lineModel(useRedis(), 600));
describe('on Postgres', () => lineModel(usePostgres(), 150));
