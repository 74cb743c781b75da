import type * as OpenTelemetry from '@opentelemetry/api';
import type { Runtime } from '../coordination/runtime.js';
import { SECOND } from '../support/duration.js';
import { isOutage, SchedulingError } from '../support/errors.js';
import type { JobEvent } from '../support/event-types.js';
import type { SchedulingEvents } from '../support/events.js';
import { classOf } from '../support/failure.js';
import { messageOf } from '../support/text.js';
import { loadTelemetry, spanOf, type TelemetryApi as Api } from '../support/trace.js';
import type { Interceptor } from './run/run.js';
import type { RunResult } from './run/task-context.js';

/** The work that waits under one handler, or in one queue, across the cluster. */
export interface Backlog {
  readonly name: string;
  readonly count: number;
  readonly longestWaitMs: number;
}

/** They read the store, and are called only when an SDK collects. */
export type BacklogReaders = Readonly<Record<keyof typeof BACKLOGS, () => Promise<Backlog[]>>>;

/** The attribute that names each kind of backlog. */
const BACKLOGS = { stored: 'task.name', job: 'job.queue', outbox: 'outbox.target' } as const;

const SCOPE = 'nestjs-scheduling';
const BUCKETS_IN_SECONDS = [0.005, 0.025, 0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 14_400];

/**
 * Reports to OpenTelemetry if the app has its API installed, and resolves to the step that makes
 * a span of each run. As with any instrumentation, the SDK must have been started first.
 */
export async function startTelemetry(
  runtime: Runtime,
  backlogs: BacklogReaders,
): Promise<Interceptor | undefined> {
  const api = await loadTelemetry();
  if (!api) return undefined;
  const meter = api.metrics.getMeter(SCOPE);
  if (meter !== api.createNoopMeter()) {
    recordMetrics(meter, runtime.events);
    for (const kind of ['stored', 'job', 'outbox'] as const) {
      observeBacklog(meter, runtime, kind, backlogs[kind]);
    }
  }
  return hasTracer(api) ? spanPerRun(api) : undefined;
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
    // A root span: the request that set a timer may be months old, and its trace long closed.
    const links = run.trace === undefined ? [] : [{ context: spanOf(run.trace) }];
    return tracer.startActiveSpan(name, { attributes, links, root: true }, async (span) => {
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
  const resumptions = meter.createCounter('scheduling.task.resumed');
  const abandoned = meter.createCounter('scheduling.task.abandoned');
  const collapsed = meter.createCounter('scheduling.job.collapsed');

  const ended = (run: { name: string; durationMs: number }, how: OpenTelemetry.Attributes): void =>
    duration.record(run.durationMs / SECOND, { 'task.name': run.name, ...how });
  const dropped = (reason: string) => (job: JobEvent) =>
    collapsed.add(1, { 'job.queue': job.queue ?? '', 'job.name': job.name, 'job.reason': reason });

  events.on('TaskStarted', ({ name, latenessMs, trigger, resumed }) => {
    if (resumed > 0) resumptions.add(1, { 'task.name': name });
    // These start long after their occurrence by design, which would set off alerts on lateness.
    if (resumed > 0 || trigger === 'backfill') return;
    lateness.record(latenessMs / SECOND, { 'task.name': name });
  });
  events.on('TaskSucceeded', (run) => ended(run, { 'task.status': 'succeeded' }));
  events.on('TaskFailed', (run) =>
    ended(run, { 'task.status': 'failed', 'error.type': errorTypeOf(run.error) }),
  );
  events.on('TaskInterrupted', ({ name, cause }) =>
    interrupted.add(1, { 'task.name': name, 'task.cause': cause }),
  );
  events.on('TaskAbandoned', ({ name }) => abandoned.add(1, { 'task.name': name }));
  events.on('TaskSkipped', ({ name, reason }) =>
    skipped.add(1, { 'task.name': name, 'task.reason': reason }),
  );
  events.on('TaskMissed', ({ name, count, cause }) =>
    skipped.add(count, { 'task.name': name, 'task.reason': 'missed', 'task.cause': cause }),
  );
  events.on('UniqueJobSkipped', dropped('duplicate'));
  events.on('JobDebounced', dropped('superseded'));
}

function observeBacklog(
  meter: OpenTelemetry.Meter,
  { workload }: Runtime,
  kind: keyof BacklogReaders,
  read: () => Promise<Backlog[]>,
): void {
  const size = meter.createObservableGauge(`scheduling.${kind}.backlog`);
  const wait = meter.createObservableGauge(`scheduling.${kind}.longest_wait`, { unit: 's' });
  const seen = new Set<string>();
  const observe: OpenTelemetry.BatchObservableCallback = async (result) => {
    const backlogs = await read().catch(ignoreOutage);
    if (!backlogs) return;
    const byName = new Map(backlogs.map((backlog) => [backlog.name, backlog]));
    for (const name of byName.keys()) seen.add(name);
    // An SDK goes on reporting a gauge's last value, so a backlog that has gone must be set to zero.
    for (const name of seen) {
      const { count = 0, longestWaitMs = 0 } = byName.get(name) ?? {};
      result.observe(size, count, { [BACKLOGS[kind]]: name });
      result.observe(wait, longestWaitMs / SECOND, { [BACKLOGS[kind]]: name });
    }
  };
  meter.addBatchObservableCallback(observe, [size, wait]);
  workload.stopping.addEventListener('abort', () =>
    meter.removeBatchObservableCallback(observe, [size, wait]),
  );
}

/** An outage has been logged already. */
function ignoreOutage(error: unknown): undefined {
  if (!isOutage(error)) throw error;
}

/** One of few values, as a metric needs: our own code, the error's class, or the standard fallback. */
function errorTypeOf(error: unknown): string {
  return error instanceof SchedulingError ? error.code : (classOf(error) ?? '_OTHER');
}
