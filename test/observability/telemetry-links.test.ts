import { trace } from '@opentelemetry/api';
import { expect, it } from 'vitest';
import { OnSchedule, StoredSchedules } from '../../lib/index.js';
import { boot, createCluster } from '../support/app.js';
import { keepContexts, startSdk } from './sdk.js';

class Reminders {
  @OnSchedule('remind')
  remind(): void {}
}

it("links a timer's span to the request that last set it, on whichever replica", async () => {
  const { spans } = startSdk();
  keepContexts();
  const cluster = createCluster();
  const schedules = (await boot([], { cluster })).app.get(StoredSchedules);
  await boot([Reminders], { cluster });
  const request = (id, spec) =>
    trace.getTracer('shop').startActiveSpan('request', async (span) => {
      await schedules.set('remind', id, spec);
      return span.spanContext();
    });

  await request('moved', { at: '2027-03-01T12:00:00Z' });
  const { traceId, spanId } = await request('moved', { at: '2027-03-01T12:01:00Z' });
  await schedules.set('remind', 'untraced', { at: '2027-03-01T12:02:00Z' });
  await request('recurring', { cron: '3 12 * * *' });
  await cluster.advance('5m');

  expect(spans.getFinishedSpans().map(({ links }) => links)).toMatchObject([
    [{ context: { traceId, spanId, traceFlags: 1 } }],
    [],
    [],
  ]);
});
