import assert from 'node:assert/strict';
import { test } from 'node:test';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { SchedulingDashboardModule } from 'nestjs-scheduling/dashboard';
import { SchedulingHealthIndicator } from 'nestjs-scheduling/health';
import { AppModule, Ledger } from './app.module.js';
import { moduleOf, nextSuccess, QUIET } from './support.js';

for (const Adapter of [ExpressAdapter, FastifyAdapter]) {
  test(`the dashboard lists and runs tasks behind its guard, on ${Adapter.name}`, async (t) => {
    const dashboard = SchedulingDashboardModule.forRoot({
      guard: ({ headers }) => headers.authorization === 'admin',
    });
    const module = moduleOf({
      imports: [AppModule, dashboard],
      providers: [SchedulingHealthIndicator],
    });
    const app = await NestFactory.create(module, new Adapter(), QUIET);
    t.after(() => app.close());
    await app.listen(0, '127.0.0.1');
    const url = `${await app.getUrl()}/scheduling`;
    const ask = async (query: string, method = 'GET') =>
      (await fetch(url + query, { method, headers: { authorization: 'admin' } })).text();

    assert.equal(await nextSuccess(app), 'Pulse.beat');
    assert.equal((await fetch(url)).status, 403);
    assert.match(await ask('/'), /<title>Scheduling</);
    assert.match(await ask('?view=tasks'), /"name":"invoices"/);
    assert.match(await ask('?action=run&task=invoices', 'POST'), /"ok":true/);
    assert.notDeepEqual(app.get(Ledger).entries, []);
    const { scheduling } = await app.get(SchedulingHealthIndicator).isHealthy();
    assert.equal(scheduling.status, 'up');
  });
}
