import { randomUUID } from 'node:crypto';
import {
  type AttributeValue,
  BatchGetItemCommand,
  type DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  type PutItemCommandInput,
} from '@aws-sdk/client-dynamodb';
import { realClock, sleep } from '../../support/clock.js';

export interface Item {
  readonly value: string;
  readonly expiresAt: number;
  /** Tells a write apart from every other, even from one of the same value. */
  readonly writeId: string;
}

export type Condition = Pick<
  PutItemCommandInput,
  'ConditionExpression' | 'ExpressionAttributeNames' | 'ExpressionAttributeValues'
>;

/** `unknown` is a failed condition after an attempt that may have landed and so caused it. */
export type PutOutcome = 'written' | 'refused' | 'unknown';

export const KEYS_PER_GET = 100;
const CLEAN_UP_MARGIN_S = 60;
const THROTTLED_PAUSE_MS = 50;

export function newItem(value: string, expiresAt: number): Item {
  return { value, expiresAt: Math.ceil(expiresAt), writeId: randomUUID() };
}

/** Holds if the key's live value is `expected`. */
export function holding(expected: string | undefined, now: number): Condition {
  const time = { ':now': { N: String(now) } };
  if (expected === undefined) {
    return {
      ConditionExpression: 'attribute_not_exists(id) OR expiresAt <= :now',
      ExpressionAttributeValues: time,
    };
  }
  return {
    ConditionExpression: '#value = :expected AND expiresAt > :now',
    ExpressionAttributeNames: { '#value': 'value' },
    ExpressionAttributeValues: { ...time, ':expected': { S: expected } },
  };
}

/** A request that DynamoDB answers with a 4xx status, as when it throttles, has changed nothing. */
function wasTurnedAway(error: unknown): boolean {
  const status = (error as { $metadata?: { httpStatusCode?: number } }).$metadata?.httpStatusCode;
  return status !== undefined && status >= 400 && status < 500;
}

/** The requests that the store makes. All of them end when `abortSignal` aborts. */
export class Table {
  constructor(
    private readonly client: DynamoDBClient,
    private readonly name: string,
    private readonly abortSignal: AbortSignal,
  ) {}

  /** Reads up to `KEYS_PER_GET` different keys. */
  async get(keys: readonly string[]): Promise<[string, Item][]> {
    const { client, name, abortSignal } = this;
    const found: Record<string, AttributeValue>[] = [];
    let Keys: Record<string, AttributeValue>[] = keys.map((key) => ({ id: { S: key } }));
    for (let round = 0; Keys.length > 0; round++) {
      if (round > 0) await sleep(realClock, THROTTLED_PAUSE_MS * round, abortSignal);
      const RequestItems = { [name]: { Keys, ConsistentRead: true } };
      const reply = await client.send(new BatchGetItemCommand({ RequestItems }), { abortSignal });
      found.push(...(reply.Responses?.[name] ?? []));
      Keys = reply.UnprocessedKeys?.[name]?.Keys ?? [];
    }
    return found.map(({ id, value, expiresAt, writeId }) => [
      id!.S!,
      { value: value!.S!, expiresAt: Number(expiresAt!.N), writeId: writeId!.S! },
    ]);
  }

  async put(
    key: string,
    { value, expiresAt, writeId }: Item,
    condition?: Condition,
  ): Promise<PutOutcome> {
    const Item = {
      id: { S: key },
      value: { S: value },
      expiresAt: { N: String(expiresAt) },
      writeId: { S: writeId },
      ttl: { N: String(Math.ceil(expiresAt / 1000) + CLEAN_UP_MARGIN_S) },
    };
    const command = new PutItemCommand({ TableName: this.name, Item, ...condition });
    let ifConditionFails: PutOutcome = 'refused';
    // This step lies inside the SDK's retries, so it sees how each attempt ends.
    command.middlewareStack.add(
      (next) => (args) =>
        next(args).catch((error: unknown) => {
          if (!wasTurnedAway(error)) ifConditionFails = 'unknown';
          throw error;
        }),
      { step: 'finalizeRequest', priority: 'low' },
    );
    try {
      await this.client.send(command, { abortSignal: this.abortSignal });
      return 'written';
    } catch (error) {
      if ((error as Error).name !== 'ConditionalCheckFailedException') throw error;
      return ifConditionFails;
    }
  }

  /** The Date header of a cheap request, which is the only clock that DynamoDB shows. */
  async time(): Promise<number> {
    let date: string | undefined;
    const command = new GetItemCommand({ TableName: this.name, Key: { id: { S: 'the clock' } } });
    command.middlewareStack.add(
      (next) => async (args) => {
        const result = await next(args);
        date = (result.response as { headers: Record<string, string> }).headers['date'];
        return result;
      },
      { step: 'deserialize' },
    );
    await this.client.send(command, { abortSignal: this.abortSignal });
    if (date === undefined) throw new Error('The reply of DynamoDB has no Date header.');
    return Date.parse(date);
  }
}
