import { types } from 'node:util';
import type * as OpenTelemetry from '@opentelemetry/api';
import { SECOND } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';
import type { JobEvent } from '../support/event-types.js';
import type { SchedulingEvents } from '../support/events.js';
import { messageOf } from '../support/text.js';
import type { Interceptor } from './run/run.js';
import type { RunResult } from './run/task-context.js';

type Api = typeof OpenTelemetry;

// Many apps have the API only because a dependency does. Until an SDK registers itself under this
// key there is nobody to report to, and they pay nothing.
const SDK_REGISTRY = Symbol.for('opentelemetry.js.api.1');
const SCOPE = 'nestjs-scheduling';
const BUCKETS_IN_SECONDS = [0.005, 0.025, 0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 14_400];

/**
 * Reports to OpenTelemetry if the app has its API installed, and resolves to the step that makes
 * a span of each run. As with any instrumentation, the SDK must have been started first.
 */
export async function startTelemetry(events: SchedulingEvents): Promise<Interceptor | undefined> {
  if (!(SDK_REGISTRY in globalThis)) return undefined;
  const api = await loadApi();
  if (!api) return undefined;
  const meter = api.metrics.getMeter(SCOPE);
  if (meter !== api.createNoopMeter()) recordMetrics(meter, events);
  return hasTracer(api) ? spanPerRun(api) : undefined;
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

function spanPerRun(api: Api): Interceptor {
  const tracer = api.trace.getTracer(SCOPE);
  return (run, next) => {
    const { name, runId, scheduledAt, resumed } = run.context;
    const attributes = {
      'task.name': name,
      'task.run_id': runId,
      'task.scheduled_at': scheduledAt.toISOString(),
      'task.trigger': run.lease.holder.trigger,
      'task.resumed': resumed,
    };
    // A root span: the timer would otherwise tie every run to whatever first armed it.
    return tracer.startActiveSpan(name, { attributes, root: true }, async (span) => {
      try {
        await next();
        endSpan(api, span, run.resultOfReturn);
      } catch (error) {
        endSpan(api, span, run.resultOfThrow(error));
        throw error;
      }
    });
  };
}

/** A run that is interrupted or replaced throws too, but has not failed. */
function endSpan(api: Api, span: OpenTelemetry.Span, { status, reason, error }: RunResult): void {
  span.setAttributes({ 'task.status': status, ...(reason && { 'task.reason': reason }) });
  if (status === 'failed') {
    span.setAttribute('error.type', errorTypeOf(error));
    span.recordException(error instanceof Error ? error : messageOf(error));
    span.setStatus({ code: api.SpanStatusCode.ERROR, message: messageOf(error) });
  }
  span.end();
}

function recordMetrics(meter: OpenTelemetry.Meter, events: SchedulingEvents): void {
  const inSeconds = { unit: 's', advice: { explicitBucketBoundaries: BUCKETS_IN_SECONDS } };
  const duration = meter.createHistogram('scheduling.task.duration', inSeconds);
  const lateness = meter.createHistogram('scheduling.task.lateness', inSeconds);
  const skipped = meter.createCounter('scheduling.task.skipped');
  const interrupted = meter.createCounter('scheduling.task.interrupted');
  const abandoned = meter.createCounter('scheduling.task.abandoned');
  const collapsed = meter.createCounter('scheduling.job.collapsed');

  const ended = (run: { name: string; durationMs: number }, how: OpenTelemetry.Attributes): void =>
    duration.record(run.durationMs / SECOND, { 'task.name': run.name, ...how });
  const dropped = (reason: string) => (job: JobEvent) =>
    collapsed.add(1, { 'job.queue': job.queue ?? '', 'job.name': job.name, reason });

  events.on('TaskStarted', ({ name, latenessMs, trigger, resumed }) => {
    // These start long after their occurrence by design, which would set off alerts on lateness.
    if (resumed > 0 || trigger === 'backfill') return;
    lateness.record(latenessMs / SECOND, { 'task.name': name });
  });
  events.on('TaskSucceeded', (run) => ended(run, { status: 'succeeded' }));
  events.on('TaskFailed', (run) =>
    ended(run, { status: 'failed', 'error.type': errorTypeOf(run.error) }),
  );
  events.on('TaskInterrupted', ({ name, cause }) =>
    interrupted.add(1, { 'task.name': name, cause }),
  );
  events.on('TaskAbandoned', ({ name }) => abandoned.add(1, { 'task.name': name }));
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
