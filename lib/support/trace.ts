import type * as OpenTelemetry from '@opentelemetry/api';

export type TelemetryApi = typeof OpenTelemetry;

// Many apps have the API only because a dependency does. Until an SDK registers itself under this
// key there is nobody to report to, and they pay nothing.
const SDK_REGISTRY = Symbol.for('opentelemetry.js.api.1');

let api: TelemetryApi | undefined;

/** OpenTelemetry's API, if the app has started an SDK. Traces are carried from this call on. */
export async function loadTelemetry(): Promise<TelemetryApi | undefined> {
  if (!(SDK_REGISTRY in globalThis)) return undefined;
  // Inside `try`, a bundler lets the import pass in an app that lacks the package.
  try {
    return (api = await import('@opentelemetry/api'));
  } catch {
    return undefined;
  }
}

/** The caller's span as a W3C `traceparent`, to store with work that happens later. */
export function currentTrace(): string | undefined {
  const span = api?.trace.getActiveSpan()?.spanContext();
  if (!span || !api!.isSpanContextValid(span)) return undefined;
  return `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, '0')}`;
}

/** The span that `currentTrace` named. */
export function spanOf(trace: string): OpenTelemetry.SpanContext {
  const [, traceId = '', spanId = '', flags = ''] = trace.split('-');
  return { traceId, spanId, traceFlags: parseInt(flags, 16), isRemote: true };
}

/** Calls `work` as if from the span that `currentTrace` named. */
export function inTrace<T>(trace: string | undefined, work: () => T): T {
  if (!api || trace === undefined) return work();
  return api.context.with(api.trace.setSpanContext(api.ROOT_CONTEXT, spanOf(trace)), work);
}
