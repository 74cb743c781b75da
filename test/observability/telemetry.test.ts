import { metrics, SpanStatusCode, trace } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import { expect, it } from 'vitest';
import { DebounceFor } from '../../lib/index.js';
import { boot, createCluster, defining } from '../support/app.js';

class OnDemandReader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

class BillingError extends Error {}

class Search {
  @DebounceFor('1s')
  async reindex(): Promise<void> {}
}

it('reports a span for each run, and metrics for runs, skips and collapsed calls', async () => {
  const [spans, reader] = [new InMemorySpanExporter(), new OnDemandReader()];
  const spanProcessors = [new SimpleSpanProcessor(spans)];
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors }));
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  const cluster = createCluster();
  const tasks = defining((schedule) => {
    schedule.call('slow', () => cluster.clock.sleep('90s')).everyMinute();
    schedule.call('bad', () => Promise.reject(new BillingError('boom'))).hourly();
  });
  const { app } = await boot([tasks, Search], { cluster });

  for (let call = 0; call < 3; call++) void app.get(Search).reindex();
  await cluster.advance('140s');

  expect(spans.getFinishedSpans()).toMatchObject([
    {
      name: 'bad',
      attributes: { 'error.type': 'BillingError' },
      status: { code: SpanStatusCode.ERROR, message: 'boom' },
    },
    { name: 'slow', attributes: { 'task.scheduled_at': '2027-03-01T12:00:00.000Z' } },
  ]);
  expect(cluster.runs('bad')).toMatchObject([{ status: 'failed' }]);
  const collected = (await reader.collect()).resourceMetrics.scopeMetrics[0].metrics;
  const points = Object.fromEntries(collected.map((m) => [m.descriptor.name, m.dataPoints]));
  expect(points).toMatchObject({
    'scheduling.task.duration': [
      { attributes: { 'task.name': 'bad', status: 'failed', 'error.type': 'BillingError' } },
      { attributes: { 'task.name': 'slow', status: 'succeeded' }, value: { sum: 90 } },
    ],
    'scheduling.task.lateness': [{ value: { count: 1 } }, { value: { count: 1 } }],
    'scheduling.task.skipped': [{ attributes: { reason: 'overlap' }, value: 1 }],
    'scheduling.job.collapsed': [{ attributes: { 'job.name': 'Search.reindex' }, value: 2 }],
  });
});
