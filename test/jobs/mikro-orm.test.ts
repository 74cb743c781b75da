import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { CreateRequestContext, RequestContext, Transactional } from '@mikro-orm/core';
import { MikroORM } from '@mikro-orm/postgresql';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { memoryStore, WithoutOverlapping } from '../../lib/index.js';
import { boot } from '../support/app.js';
import { startPostgres } from '../support/postgres-server.js';
import { useRedis } from './support/backends.js';
import { serviceWith } from './support/service.js';
import { ORDERS, stacksWith } from './support/stacking.js';

const backend = useRedis();
let postgres, orm;

beforeAll(async () => {
  postgres = await startPostgres();
  const discovery = { warnWhenNoEntities: false };
  orm = await MikroORM.init({ clientUrl: postgres.url, entities: [], discovery });
});
afterAll(async () => {
  await orm?.close();
  await postgres.stop();
});

const OTHERS = {
  CreateRequestContext: {
    make: () => CreateRequestContext(() => orm),
    inside: () => RequestContext.getEntityManager() !== undefined,
  },
  Transactional: {
    make: () => Transactional({ context: () => orm }),
    inside: () => orm.em.isInTransaction(),
  },
};

describe.each(ORDERS)('a policy %s', (_, stack) => {
  describe.each(Object.entries(OTHERS))('@%s', (_, other) => stacksWith(backend, stack, other));

  it('@Transactional keeps its lock until the commit', async () => {
    const table = `t${randomUUID().slice(0, 8)}`;
    await orm.em.execute(`create table ${table} as select 0 as balance`);
    const deposit = async () => {
      const [{ balance }] = await orm.em.execute(`select balance from ${table}`);
      await orm.em.execute(`update ${table} set balance = ${balance + 1}`);
      // A slow flush gives the next caller time to read, if the lock is free by then.
      const em = orm.em.getContext();
      const flush = em.flush.bind(em);
      em.flush = () => sleep(30).then(flush);
    };
    const Service = serviceWith(stack(WithoutOverlapping(), OTHERS.Transactional.make()), deposit);
    const service = (await boot([Service], { store: memoryStore() })).app.get(Service);

    await Promise.all([service.run(), service.run(), service.run()]);

    expect(await orm.em.execute(`select balance from ${table}`)).toEqual([{ balance: 3 }]);
  });
});
