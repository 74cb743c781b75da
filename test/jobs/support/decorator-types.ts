// Compiled, never run, by types.test.ts.
import { Processor, WorkerHost } from '@nestjs/bullmq';
import type { Job } from 'bullmq';
import {
  DebounceFor,
  MaxConcurrent,
  RateLimited,
  ShouldBeUnique,
  ShouldBeUniqueUntilProcessing,
  WithoutOverlapping,
} from '../../../lib/nest/jobs/decorators.js';
import type { TaskContext } from '../../../lib/tasks/run/task-context.js';

@Processor('search')
@DebounceFor('30s', { job: 'reindex', id: (data: { productId: number }) => data.productId })
@ShouldBeUniqueUntilProcessing({ job: 'rebuild', id: () => 'all' })
@WithoutOverlapping()
export class Search extends WorkerHost {
  @ShouldBeUnique({ job: 'count' })
  async process(job: Job): Promise<string> {
    return job.name;
  }
}

interface Export {
  tenant: string;
  tokens: number;
}

@Processor('exports')
@MaxConcurrent((data: Export, exports: Exports) => exports.limitOf(data.tenant), {
  id: (data: Export) => data.tenant,
})
@RateLimited(async (data: Export) => data.tenant.length, '1m', { cost: (data) => data.tokens })
export class Exports extends WorkerHost {
  async process() {}

  async limitOf(tenant: string): Promise<number> {
    return tenant.length;
  }
}

// @ts-expect-error A class must be a processor.
@ShouldBeUnique()
export class Service {
  @ShouldBeUnique({ id: (userId: number, _force: boolean) => userId })
  async nothing(_userId: number, _force: boolean) {}

  @DebounceFor('1s')
  async maybe(): Promise<number | undefined> {
    return 1;
  }

  @WithoutOverlapping({ wait: '5s' })
  async always<T>(value: T): Promise<T> {
    return value;
  }

  @ShouldBeUnique()
  @WithoutOverlapping({ expiresAt: '2h' })
  async task({ runId }: TaskContext): Promise<string> {
    return runId;
  }

  @WithoutOverlapping()
  synchronousTask() {}

  // @ts-expect-error A dropped call has no number to return.
  @ShouldBeUnique()
  async uniqueNumber(): Promise<number> {
    return 1;
  }

  // @ts-expect-error Nor has a superseded one.
  @DebounceFor('1s')
  async debouncedNumber(): Promise<number> {
    return 1;
  }

  // @ts-expect-error The call becomes asynchronous.
  @DebounceFor('1s')
  synchronousDebounce(): void {}

  // @ts-expect-error The call becomes asynchronous.
  @WithoutOverlapping()
  synchronousNumber(): number {
    return 1;
  }

  // @ts-expect-error The call becomes asynchronous.
  @WithoutOverlapping()
  synchronousWithArgument(_id: number): void {}

  // @ts-expect-error A method named process is not enough to be a processor.
  @ShouldBeUnique()
  async process(): Promise<number> {
    return 1;
  }

  // @ts-expect-error An id that can be undefined would merge unrelated calls.
  @ShouldBeUnique({ id: (user: { id?: number }) => user.id })
  async optionalId(_user: { id?: number }) {}

  // @ts-expect-error A duration has a unit.
  @DebounceFor(30)
  async bareNumber() {}
}
