import { GetItemCommand } from '@aws-sdk/client-dynamodb';
import { afterAll, describe, expect, it } from 'vitest';
import { dynamodbStore } from '../../lib/stores/dynamodb/index.js';
import { dynamodbClient, startDynamodb } from '../support/dynamodb-server.js';
import { closedAfterTest, describeContract, describeOutages, MINUTE } from './suites.js';

const server = await startDynamodb();
afterAll(server.stop);

describeContract('dynamodbStore', () => dynamodbStore(dynamodbClient(server.port)));
describeOutages('dynamodb', () => server);

describe('dynamodbStore', () => {
  const client = dynamodbClient(server.port);

  it("sets DynamoDB's own TTL, in seconds, to shortly after the expiry", async () => {
    const store = closedAfterTest(dynamodbStore(client));
    const { now } = await store.swap('key', undefined, 'value', 10 * MINUTE);

    const { Item } = await client.send(
      new GetItemCommand({ TableName: 'scheduling_store', Key: { id: { S: 'key' } } }),
    );

    expect(Math.round((Number(Item!.ttl!.N) * 1000 - now) / MINUTE)).toBe(11);
  });

  it('reads more than one reply can hold', async () => {
    const store = closedAfterTest(dynamodbStore(client));
    const keys = Array.from({ length: 8 }, (_, n) => `large${n}`);
    await Promise.all(keys.map((key) => store.write(key, 'x'.repeat(300_000), MINUTE)));

    const { values } = await store.read(keys);

    expect(values.map((value) => value?.length)).toEqual(keys.map(() => 300_000));
  });

  it('names a missing table', async () => {
    const store = closedAfterTest(dynamodbStore(client, { table: 'absent' }));
    await expect(store.read(['key'])).rejects.toThrow(/no table "absent"/);
  });
});
