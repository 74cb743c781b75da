import { Test } from '@nestjs/testing';
import { expect, it, vi } from 'vitest';
import { DebounceFor, SchedulingModule } from '../../lib/index.js';
import { withoutPolicies } from '../../lib/testing/index.js';

class Cache {
  @DebounceFor('1h')
  async warm(key): Promise<string | undefined> {
    return `warmed ${key}`;
  }
}

it('names withoutPolicies() to a testing module that lacks it', () => {
  const builder = Test.createTestingModule({ providers: [Cache] });
  return expect(builder.compile()).rejects.toThrow(/withoutPolicies\(\) of nestjs-scheduling/);
});

it('runs every call at once under withoutPolicies()', async () => {
  const imports = [withoutPolicies(), SchedulingModule.forFeature([])];
  const app = await Test.createTestingModule({ imports, providers: [Cache] }).compile();

  const results = await Promise.all([app.get(Cache).warm('a'), app.get(Cache).warm('a')]);

  expect(results).toEqual(['warmed a', 'warmed a']);
});

it.each([
  ['an empty mock', () => ({})],
  [
    'a deep mock',
    () => new Proxy({}, { get: (_, key) => (key === 'then' ? undefined : vi.fn(vi.fn)) }),
  ],
])('runs the method itself if useMocker gives %s', async (_, mocker) => {
  const app = await Test.createTestingModule({ providers: [Cache] })
    .useMocker(mocker)
    .compile();

  expect(await app.get(Cache).warm('a')).toBe('warmed a');
});
