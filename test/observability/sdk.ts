import { AsyncLocalStorage } from 'node:async_hooks';
import { context, metrics, ROOT_CONTEXT, trace } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import { onTestFinished } from 'vitest';

class OnDemandReader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

/** Registers an SDK until the test ends. `points` collects its metrics. */
export function startSdk() {
  const [spans, reader] = [new InMemorySpanExporter(), new OnDemandReader()];
  const spanProcessors = [new SimpleSpanProcessor(spans)];
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors }));
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  onTestFinished(() => [trace, metrics].forEach((api) => api.disable()));
  const points = async () => {
    const collected = (await reader.collect()).resourceMetrics.scopeMetrics[0].metrics;
    return Object.fromEntries(collected.map((m) => [m.descriptor.name, m.dataPoints]));
  };
  return { spans, points };
}

/** Has the active span follow async calls, until the test ends. */
export function keepContexts() {
  const storage = new AsyncLocalStorage();
  context.setGlobalContextManager({
    active: () => storage.getStore() ?? ROOT_CONTEXT,
    with: (active, work, _self, ...args) => storage.run(active, work, ...args),
    disable: () => storage.disable(),
  });
  onTestFinished(() => context.disable());
}
