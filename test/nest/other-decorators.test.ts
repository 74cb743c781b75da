import { CreateRequestContext, RequestContext, Transactional } from '@mikro-orm/core';
import { MikroORM } from '@mikro-orm/postgresql';
import { Cron, ScheduleModule } from '@nestjs/schedule';
import { metrics, trace } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import * as Sentry from '@sentry/nestjs';
import { ClsModule, ClsServiceManager, UseCls } from 'nestjs-cls';
import { OtelInstanceCounter, OtelMethodCounter, Span, Traceable } from 'nestjs-otel';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import {
  DefineSchedule,
  OnOneServer,
  Schedule,
  Scheduled,
  WithoutOverlapping,
} from '../../lib/index.js';
import { boot, createCluster } from '../support/app.js';
import { startPostgres } from '../support/postgres-server.js';

class Reader extends MetricReader {
  async onShutdown() {}
  async onForceFlush() {}
}

const [spans, reader, sentToSentry] = [new InMemorySpanExporter(), new Reader(), []];
let postgres, orm;

beforeAll(async () => {
  const spanProcessors = [new SimpleSpanProcessor(spans)];
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors }));
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  Sentry.init({
    dsn: 'http://key@127.0.0.1/1',
    defaultIntegrations: false,
    tracesSampleRate: 1,
    transport: () => ({
      send: async ([, items]) => (sentToSentry.push(...items), {}),
      flush: async () => true,
    }),
  });
  postgres = await startPostgres();
  orm = await MikroORM.init({ clientUrl: postgres.url, discovery: { warnWhenNoEntities: false } });
});
afterAll(async () => {
  await Promise.all([orm?.close(), Sentry.close()]);
  await postgres.stop();
});
beforeEach(() => {
  spans.reset();
  sentToSentry.length = 0;
});

async function countOf(name) {
  const { scopeMetrics } = (await reader.collect()).resourceMetrics;
  const all = scopeMetrics.flatMap((scope) => scope.metrics);
  return all.find(({ descriptor }) => descriptor.name === name)?.dataPoints[0].value;
}

async function checkIns() {
  await Sentry.flush();
  return sentToSentry.filter(([{ type }]) => type === 'check_in').map(([, checkIn]) => checkIn);
}

const spanCount = (name) => spans.getFinishedSpans().filter((span) => span.name === name).length;

/** `inside` is asked during the call, and `after` once it has ended. `id` is new for each test. */
const THEIRS = {
  SentryCron: {
    make: (id) => Sentry.SentryCron(id),
    after: async () => (await checkIns()).map(({ status }) => status).join() === 'in_progress,ok',
  },
  SentryTraced: {
    make: () => Sentry.SentryTraced(),
    inside: () => Sentry.spanToJSON(Sentry.getActiveSpan()).name === 'charge',
  },
  Span: { make: (id) => Span(id), after: (id) => spanCount(id) === 1 },
  OtelMethodCounter: {
    make: (name) => OtelMethodCounter({ name }),
    after: async (id) => (await countOf(id)) === 1,
  },
  UseCls: {
    make: () => UseCls({ setup: (cls) => cls.set('tenant', 'acme') }),
    inside: () => ClsServiceManager.getClsService().get('tenant') === 'acme',
  },
  CreateRequestContext: {
    make: () => CreateRequestContext(() => orm),
    inside: () => RequestContext.getEntityManager() !== undefined,
    dropsMetadata: true,
  },
  Transactional: {
    make: () => Transactional({ context: () => orm }),
    inside: () => orm.em.getContext().isInTransaction(),
    dropsMetadata: true,
  },
};

const EVERY_MINUTE = '* * * * *';
const OURS = {
  '@Scheduled': () => [Scheduled(EVERY_MINUTE)],
  '@Scheduled with guards': () => [Scheduled(EVERY_MINUTE), OnOneServer(), WithoutOverlapping()],
  '@OnOneServer under @Cron': () => [OnOneServer()],
  '@WithoutOverlapping under @Cron': () => [WithoutOverlapping()],
};

function billing(decorators, handler = (_argument) => {}) {
  class Billing {
    async charge(argument) {
      handler(argument);
    }
  }
  const plain = Object.getOwnPropertyDescriptor(Billing.prototype, 'charge');
  const descriptor = Reflect.decorate(decorators, Billing.prototype, 'charge', plain);
  Object.defineProperty(Billing.prototype, 'charge', descriptor);
  return Billing;
}

async function runOnTwoReplicas(Billing) {
  const cluster = createCluster();
  for (let count = 0; count < 2; count++) {
    await boot([Billing], { cluster, imports: [ScheduleModule.forRoot(), ClsModule.forRoot()] });
  }
  await cluster.advance('1m');
  return cluster.runs();
}

let tests = 0;

describe.each(Object.entries(THEIRS))('@%s', (_name, theirs) => {
  const { make, inside = () => true, after = () => true, dropsMetadata } = theirs;

  describe.each(['above', 'below'])('%s', (place) => {
    const stack = (id, ours) => (place === 'above' ? [make(id), ...ours] : [...ours, make(id)]);

    it.each(Object.entries(OURS))('%s', async (label, ours) => {
      const [id, calls] = [`test${++tests}`, []];
      const cron = label.endsWith('@Cron') ? [Cron(EVERY_MINUTE)] : [];
      // @nestjs/schedule itself loses a @Cron below a decorator that drops metadata.
      const decorators = dropsMetadata
        ? [...cron, ...stack(id, ours())]
        : stack(id, [...cron, ...ours()]);
      const Billing = billing(decorators, ({ name }) => calls.push([name, inside()]));

      expect(await runOnTwoReplicas(Billing)).toMatchObject([{ status: 'succeeded' }]);
      expect(calls).toEqual([['Billing.charge', true]]);
      expect(await after(id)).toBe(true);
    });

    it('@DefineSchedule', async () => {
      const [id, calls] = [`test${++tests}`, []];
      const define = (schedule) => calls.push([schedule instanceof Schedule, inside()]);

      await boot([billing(stack(id, [DefineSchedule()]), define)], {
        imports: [ClsModule.forRoot()],
      });

      expect(calls).toEqual([[true, true]]);
      expect(await after(id)).toBe(true);
    });
  });
});

it('leaves @SentryCron the schedule of a guarded @Cron', async () => {
  const decorators = [WithoutOverlapping(), Cron(EVERY_MINUTE), Sentry.SentryCron('billing')];

  await runOnTwoReplicas(billing(decorators));

  expect((await checkIns())[0].monitor_config).toMatchObject({ schedule: { value: EVERY_MINUTE } });
});

it('says so when a decorator hides a guarded @Cron', async () => {
  const Billing = billing([CreateRequestContext(() => orm), Cron(EVERY_MINUTE), OnOneServer()]);

  await expect(boot([Billing])).rejects.toThrow('move that to the top');
});

describe.each(Object.entries(OURS))('a class with %s', (label, ours) => {
  const create = () =>
    billing([...(label.endsWith('@Cron') ? [Cron(EVERY_MINUTE)] : []), ...ours()]);

  it('works under @OtelInstanceCounter', async () => {
    const name = `test${++tests}`;

    const runs = await runOnTwoReplicas(OtelInstanceCounter({ name })(create()));

    expect(runs).toMatchObject([{ name: 'Billing.charge', status: 'succeeded' }]);
    expect(await countOf(name)).toBe(2);
  });

  it('works under @Traceable', async () => {
    const Billing = create();
    Traceable()(Billing);

    expect(await runOnTwoReplicas(Billing)).toMatchObject([{ status: 'succeeded' }]);
    expect(spans.getFinishedSpans().map(({ name }) => name)).toContain('Billing.charge');
  });
});
