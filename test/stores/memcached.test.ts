import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { memcachedStore } from '../../lib/stores/memcached/index.js';
import { startMemcached } from '../support/memcached-server.js';
import { closedAfterTest, describeContract, describeOutages, MINUTE } from './suites.js';

const server = await startMemcached();
afterAll(server.stop);

describeContract('memcachedStore', () => memcachedStore(server.url));
describeOutages('memcached', () => server);

describe('memcachedStore', () => {
  it('explains a server without CAS', async () => {
    const crippled = await startMemcached({ args: ['-C'] });
    onTestFinished(crippled.stop);
    const store = closedAfterTest(memcachedStore(`127.0.0.1:${crippled.port}`));
    await store.write('key', 'old', MINUTE);

    await expect(store.swap('key', 'old', 'new', MINUTE)).rejects.toThrow(/CAS disabled/);
  });
});
