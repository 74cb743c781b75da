import assert from 'node:assert/strict';
import { test } from 'node:test';
import { metrics, trace } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import { ScheduleRegistry } from 'nestjs-scheduling';
import { AppModule } from './app.module.js';
import { boot } from './support.js';

class OnDemandReader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

test('a run is a span and a duration in OpenTelemetry', async (t) => {
  const [spans, reader] = [new InMemorySpanExporter(), new OnDemandReader()];
  const spanProcessors = [new SimpleSpanProcessor(spans)];
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors }));
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  const app = await boot(t, { imports: [AppModule] });

  await app.get(ScheduleRegistry).run('invoices');

  const [scope] = (await reader.collect()).resourceMetrics.scopeMetrics;
  assert.ok(spans.getFinishedSpans().some(({ name }) => name === 'invoices'));
  assert.ok(scope.metrics.some(({ descriptor }) => descriptor.name === 'scheduling.task.duration'));
});
