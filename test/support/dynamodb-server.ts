import { once } from 'node:events';
import type { Server } from 'node:http';
import { createRequire } from 'node:module';
import { CreateTableCommand, DynamoDBClient, waitUntilTableExists } from '@aws-sdk/client-dynamodb';
import { freePort } from './free-port.js';

const dynalite: (options: object) => Server = createRequire(import.meta.url)('dynalite');

/** Everything is explicit, so that the SDK never looks for credentials or instance metadata. */
export function dynamodbClient(port: number) {
  return new DynamoDBClient({
    endpoint: `http://127.0.0.1:${port}`,
    region: 'us-east-1',
    credentials: { accessKeyId: 'test', secretAccessKey: 'test' },
    defaultsMode: 'standard',
  });
}

/** Dynalite on a free loopback port, with the store's default table. A restart empties it. */
export async function startDynamodb() {
  const port = await freePort();

  async function launch() {
    const server = dynalite({ createTableMs: 0 }).listen(port, '127.0.0.1');
    await once(server, 'listening');
    const client = dynamodbClient(port);
    const TableName = 'scheduling_store';
    await client.send(
      new CreateTableCommand({
        TableName,
        KeySchema: [{ AttributeName: 'id', KeyType: 'HASH' }],
        AttributeDefinitions: [{ AttributeName: 'id', AttributeType: 'S' }],
        BillingMode: 'PAY_PER_REQUEST',
      }),
    );
    await waitUntilTableExists({ client, minDelay: 0.05, maxWaitTime: 30 }, { TableName });
    client.destroy();
    return server;
  }

  let server = await launch();
  async function stop() {
    if (!server.listening) return;
    const closed = new Promise((resolve) => server.close(resolve));
    server.closeAllConnections();
    await closed;
  }

  return {
    port,
    kill: stop,
    async restart() {
      await stop();
      server = await launch();
    },
    stop,
  };
}
