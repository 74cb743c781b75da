import { GetItemCommand } from '@aws-sdk/client-dynamodb';
import { afterAll, describe, expect, it } from 'vitest';
import { dynamodbStore } from '../../lib/stores/dynamodb/index.js';
import { dynamodbClient, startDynamodb } from '../support/dynamodb-server.js';
import { closedAfterTest, describeContract, describeOutages, MINUTE } from './suites.js';

const server = await startDynamodb();
afterAll(server.stop);

describeContract('dynamodbStore', () => dynamodbStore(dynamodbClient(server.port)));
describeOutages('dynamodb', () => server);

/** Answers the client's next PutItem with an error, below the SDK's retries. */
function failFirstPut(client, statusCode: number, type: string) {
  const puts = { count: 0 };
  const handler = client.config.requestHandler;
  const handle = handler.handle.bind(handler);
  handler.handle = async (request, options) => {
    const isPut = request.headers['x-amz-target'].endsWith('PutItem');
    if (!isPut || ++puts.count > 1) return handle(request, options);
    const body = Buffer.from(
      JSON.stringify({ __type: `com.amazonaws.dynamodb.v20120810#${type}` }),
    );
    return { response: { statusCode, headers: {}, body } };
  };
  return puts;
}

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

  it('takes a swap that was throttled, and then lost the race, for a plain failure', async () => {
    const throttled = dynamodbClient(server.port);
    const store = closedAfterTest(dynamodbStore(throttled));
    await store.write('contended', 'theirs', MINUTE);
    const puts = failFirstPut(throttled, 400, 'ProvisionedThroughputExceededException');

    const result = await store.swap('contended', undefined, 'ours', MINUTE);

    expect(result).toMatchObject({ swapped: false, current: 'theirs' });
    expect(puts.count).toBe(2);
  });

  it('does not know the outcome after a server error, which may have come after the write', async () => {
    const failing = dynamodbClient(server.port);
    const store = closedAfterTest(dynamodbStore(failing));
    await store.write('doubtful', 'theirs', MINUTE);
    failFirstPut(failing, 500, 'InternalServerError');

    await expect(store.swap('doubtful', undefined, 'ours', MINUTE)).rejects.toThrow(/sent twice/);
  });

  it('names a missing table', async () => {
    const store = closedAfterTest(dynamodbStore(client, { table: 'absent' }));
    await expect(store.read(['key'])).rejects.toThrow(/no table "absent"/);
  });
});
