import { types } from 'node:util';
import type * as OpenTelemetry from '@opentelemetry/api';
import { SECOND } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';
import type { JobEvent } from '../support/event-types.js';
import type { SchedulingEvents } from '../support/events.js';
import { messageOf } from '../support/text.js';
import type { WrapRun } from './run/task-context.js';

type Api = typeof OpenTelemetry;

// Many apps have the API only because a dependency does. Until an SDK registers itself under this
// key there is nobody to report to, and they pay nothing.
const SDK_REGISTRY = Symbol.for('opentelemetry.js.api.1');
const SCOPE = 'nestjs-scheduling';
const BUCKETS_IN_SECONDS = [0.005, 0.025, 0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 14_400];

/**
 * Reports to OpenTelemetry if the app has its API installed, and resolves to the wrapper that makes
 * a span of each run. As with any instrumentation, the SDK must have been started first.
 */
export async function startTelemetry(events: SchedulingEvents): Promise<WrapRun[]> {
  if (!(SDK_REGISTRY in globalThis)) return [];
  const api = await loadApi();
  if (!api) return [];
  const meter = api.metrics.getMeter(SCOPE);
  if (meter !== api.createNoopMeter()) recordMetrics(meter, events);
  return hasTracer(api) ? [spanPerRun(api)] : [];
}

// Inside `try`, a bundler lets the import pass in an app that lacks the package.
async function loadApi(): Promise<Api | undefined> {
  try {
    return await import('@opentelemetry/api');
  } catch {
    return undefined;
  }
}

function hasTracer(api: Api): boolean {
  const provider = api.trace.getTracerProvider() as Partial<OpenTelemetry.ProxyTracerProvider>;
  return !provider.getDelegateTracer || provider.getDelegateTracer(SCOPE) !== undefined;
}

function spanPerRun(api: Api): WrapRun {
  const tracer = api.trace.getTracer(SCOPE);
  return ({ name, runId, scheduledAt }, run) => {
    const attributes = {
      'task.name': name,
      'task.run_id': runId,
      'task.scheduled_at': scheduledAt.toISOString(),
    };
    // A root span: the timer would otherwise tie every run to whatever first armed it.
    return tracer.startActiveSpan(name, { attributes, root: true }, async (span) => {
      try {
        await run();
      } catch (error) {
        span.setAttribute('error.type', errorTypeOf(error));
        span.recordException(error instanceof Error ? error : messageOf(error));
        span.setStatus({ code: api.SpanStatusCode.ERROR, message: messageOf(error) });
      } finally {
        span.end();
      }
    });
  };
}

function recordMetrics(meter: OpenTelemetry.Meter, events: SchedulingEvents): void {
  const inSeconds = { unit: 's', advice: { explicitBucketBoundaries: BUCKETS_IN_SECONDS } };
  const duration = meter.createHistogram('scheduling.task.duration', inSeconds);
  const lateness = meter.createHistogram('scheduling.task.lateness', inSeconds);
  const skipped = meter.createCounter('scheduling.task.skipped');
  const collapsed = meter.createCounter('scheduling.job.collapsed');

  const ended = (run: { name: string; durationMs: number }, how: OpenTelemetry.Attributes): void =>
    duration.record(run.durationMs / SECOND, { 'task.name': run.name, ...how });
  const dropped = (reason: string) => (job: JobEvent) =>
    collapsed.add(1, { 'job.queue': job.queue ?? '', 'job.name': job.name, reason });

  events.on('TaskStarted', (run) =>
    lateness.record(run.latenessMs / SECOND, { 'task.name': run.name }),
  );
  events.on('TaskSucceeded', (run) => ended(run, { status: 'succeeded' }));
  events.on('TaskFailed', (run) =>
    ended(run, { status: 'failed', 'error.type': errorTypeOf(run.error) }),
  );
  events.on('TaskSkipped', ({ name, reason }) => skipped.add(1, { 'task.name': name, reason }));
  events.on('TaskMissed', ({ name, count }) =>
    skipped.add(count, { 'task.name': name, reason: 'missed' }),
  );
  events.on('UniqueJobSkipped', dropped('duplicate'));
  events.on('JobDebounced', dropped('superseded'));
}

/** One of few values, as a metric needs: our own code, the error's class, or the standard fallback. */
function errorTypeOf(error: unknown): string {
  if (error instanceof SchedulingError) return error.code;
  if (!(error instanceof Error || types.isNativeError(error))) return '_OTHER';
  // A subclass that sets no name inherits "Error".
  return error.name === 'Error' ? error.constructor.name || 'Error' : error.name;
}
