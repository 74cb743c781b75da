import type {
  BeforeApplicationShutdown,
  OnApplicationBootstrap,
  OnModuleInit,
  Type,
} from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import type { FlowProducer, Job, Queue, Worker } from 'bullmq';
import { JobControl } from '../../jobs/job-control.js';
import type { PolicyTable } from '../../jobs/policy-table.js';
import { bindFlows } from '../../jobs/queues/bound-flows.js';
import { WorkerDrain } from '../../jobs/workers/worker-drain.js';
import type { Runtime } from '../../coordination/runtime.js';
import { SchedulingError } from '../../support/errors.js';
import { checkValue } from '../../support/options.js';
import { didYouMean } from '../../support/text.js';
import { activeJobsOf, bullInternals } from '../compat/bull-internals.js';
import { onWorkerOf, onWorkerWith, registeredQueues } from '../compat/bullmq.js';
import { labelOf, methodOf, type Wrapper } from '../providers.js';
import { type Declarations, readDeclarations } from './declarations.js';
import {
  attachGuards,
  type Guard,
  type Guards,
  GUARDS,
  intercept,
  type Method,
} from './interception.js';
import { ProviderTokens } from './provider-tokens.js';
import { ProviderWatch } from './provider-watch.js';

interface KnownClass {
  readonly declarations: Declarations;
  readonly guards: ReadonlyMap<string | symbol, Guard>;
}

/** Finds the app's job decorators, queues and workers, and puts them under one `JobControl`. */
export class JobsHost
  implements Guards, OnModuleInit, OnApplicationBootstrap, BeforeApplicationShutdown
{
  readonly token = GUARDS;
  readonly control = new JobControl(bullInternals);
  private readonly watch: ProviderWatch;
  private readonly classes = new Map<Type, KnownClass>();
  private readonly processors = new Set<Wrapper>();
  private readonly tokens = new ProviderTokens();
  private readonly flowProducers = new WeakSet<object>();
  /** The queues that this app has to register, each with the reason. */
  private readonly neededQueues = new Map<string, string>();
  /** The queues for which the app makes workers of its own, and those of them that have run. */
  private readonly ownWorkers = { queueNames: new Set<string>(), seen: new Set<Worker>() };
  private hasBooted = false;
  private running: { readonly runtime: Runtime; readonly drain: WorkerDrain } | undefined;

  constructor(private readonly modules: ModulesContainer) {
    this.watch = new ProviderWatch(modules, {
      onClass: (type, wrapper) => this.noteProvider(type, wrapper),
      onInstance: (type, instance, wrapper) => this.noteInstance(type, instance, wrapper),
      onLazyLoad: () => this.checkWiring(),
    });
    this.watch.scan();
  }

  start(runtime: Runtime): void {
    this.running = {
      runtime,
      drain: new WorkerDrain(runtime, bullInternals, () => this.workers()),
    };
    runtime.workload.countJobs = () =>
      this.workers().reduce((sum, worker) => sum + activeJobsOf(worker), 0);
    this.control.start(runtime);
  }

  addFeature(processors: readonly Type[]): void {
    const expected = 'a list of @Processor classes';
    checkValue(Array.isArray(processors), 'The argument of forFeature()', expected, processors);
    for (const type of processors as Type[]) {
      const processor = typeof type === 'function' ? readDeclarations(type).processor : undefined;
      checkValue(processor !== undefined, 'Each class of forFeature()', 'a @Processor', type);
      this.control.queues.addProcessor(processor.queueName, type.name, processor.table);
      this.neededQueues.set(processor.queueName, `SchedulingModule.forFeature([${type.name}])`);
    }
    this.watch.scan();
  }

  /** The processor for a worker that the app constructs itself. */
  addOwnWorker(queueName: string, handler: Method): (...args: unknown[]) => Promise<unknown> {
    const { queueNames, seen } = this.ownWorkers;
    queueNames.add(queueName);
    if (this.hasBooted) this.checkOwnWorkers(queueName);
    const guard = this.processGuard(queueName);
    const processor = async (job: unknown, token: unknown, signal: unknown): Promise<unknown> => {
      if (token !== undefined) seen.add(bullInternals.workerOf(job as Job));
      return guard(undefined as never, handler, [job, token, signal]);
    };
    onWorkerWith(this.modules, processor, (worker) => {
      seen.add(worker);
      this.control.serve(worker);
    });
    return processor;
  }

  guardOf(type: Type, member: string | symbol): Guard | undefined {
    return this.learn(type).guards.get(member);
  }

  onModuleInit(): void {
    this.watch.scan();
    this.checkWiring();
  }

  onApplicationBootstrap(): void {
    this.hasBooted = true;
    for (const queueName of this.ownWorkers.queueNames) this.checkOwnWorkers(queueName);
  }

  async beforeApplicationShutdown(): Promise<void> {
    await this.running?.drain.finish();
  }

  /** Checks the job decorators of a class that the app provides. */
  protected declarationsOf(type: Type): Declarations {
    return readDeclarations(type);
  }

  private checkOwnWorkers(queueName: string): void {
    if (this.control.queues.tableOf(queueName)) return;
    const known = this.control.queues.declared().map(({ name }) => name);
    this.ownWorkers.queueNames.delete(queueName);
    throw new SchedulingError(
      'INVALID_OPTION',
      `JobPolicies.wrap() knows no policies for the queue "${queueName}".` +
        `${didYouMean(queueName, known)} Put them on a class with @Processor('${queueName}'), ` +
        `and import SchedulingModule.forFeature([ThatClass]).`,
    );
  }

  private checkWiring(): void {
    if (this.running) this.control.check(this.running.runtime);
    this.checkQueuesAreRegistered();
  }

  /** Returns whether the class has any guard. */
  private noteProvider(type: Type, wrapper: Wrapper): boolean {
    const { declarations, guards } = this.learn(type);
    if (declarations.processor) this.processors.add(wrapper);
    return guards.size > 0;
  }

  // Going by the prototype recognises any copy of BullMQ, and leaves a test's mock alone.
  private noteInstance(type: Type, instance: object, wrapper: Wrapper): void {
    if (this.noteProvider(type, wrapper)) attachGuards(instance, this);
    if (this.learn(type).declarations.processor?.table.hasLines) {
      onWorkerOf(instance, (worker) => this.control.serve(worker));
    }
    const [table] = this.learn(type).declarations.methods.values();
    if (table) this.tokens.note(type, instance, wrapper, table.all[0]!.label);
    const has = (method: string): boolean => method in (type.prototype ?? {});
    if (!has('addBulk')) return;
    if (has('obliterate') && Object.hasOwn(instance, 'qualifiedName')) {
      this.control.queues.addQueue(instance as Queue);
    }
    if (has('getFlow') && !this.flowProducers.has(instance)) {
      this.flowProducers.add(instance);
      bindFlows(instance as FlowProducer, (name) => this.control.queues.tableOf(name));
    }
  }

  private learn(type: Type): KnownClass {
    const known = this.classes.get(type);
    if (known) return known;
    const declarations = this.declarationsOf(type);
    const { processor, methods } = declarations;
    const guards = new Map<string | symbol, Guard>();
    for (const [member, table] of methods) {
      const call = this.control.addMethod(labelOf(type, member), table);
      guards.set(member, (instance, method, args) =>
        call(args, () => method.apply(instance, args)),
      );
    }
    if (processor) {
      this.control.queues.addProcessor(processor.queueName, type.name, processor.table);
      this.noteQueueNeed(processor.queueName, processor.table);
      // Also without a policy, because shutdown can abort the job of any processor.
      guards.set('process', this.processGuard(processor.queueName));
      askForSignal(type);
    }
    for (const member of guards.keys()) intercept(type.prototype as object, member);
    const learnt = { declarations, guards };
    this.classes.set(type, learnt);
    return learnt;
  }

  private processGuard(queueName: string): Guard {
    return (instance, method, args) => {
      const [job, token, signal] = args as [Job | undefined, string?, AbortSignal?];
      // Without a worker's token this is a direct call, as in a unit test.
      if (!job || token === undefined) return method.apply(instance, args);
      const handle = (given?: AbortSignal): unknown => method.call(instance, job, token, given);
      const policies = this.control.queues.policiesOf(queueName, job.name);
      const takesSignal = method.length === 0 || method.length > 2;
      const attempt = { job, token, signal, handle, takesSignal, processor: instance };
      return this.control.runJob(attempt, policies);
    };
  }

  /** These policies have the worker look at other jobs, which only a `Queue` can do. */
  private noteQueueNeed(queueName: string, { all }: PolicyTable): void {
    const policy = all.find(({ mode, via }) => via !== undefined || !mode.startsWith('unique'));
    if (policy) this.neededQueues.set(queueName, policy.label);
  }

  private checkQueuesAreRegistered(): void {
    for (const { name, queues } of this.control.queues.declared()) {
      const reason = this.neededQueues.get(name);
      if (!reason || queues.length > 0 || registeredQueues(this.modules).has(name)) continue;
      throw new SchedulingError(
        'INVALID_DECORATOR',
        `${reason} needs the queue "${name}", which this app does not register. ` +
          `Import BullModule.registerQueue({ name: '${name}' }).`,
      );
    }
  }

  private workers(): Worker[] {
    const ofProcessors = [...this.processors].flatMap((wrapper) => {
      try {
        return (wrapper.instance as { worker?: Worker }).worker ?? [];
      } catch {
        // The getter throws if the worker was never started.
        return [];
      }
    });
    return [...ofProcessors, ...this.ownWorkers.seen];
  }
}

// BullMQ makes a signal only for a function of three parameters, and a decorator's wrapper has none.
function askForSignal(type: Type): void {
  const process: unknown = methodOf(type, 'process');
  if (typeof process !== 'function' || process.length > 0) return;
  Object.defineProperty(process, 'length', { value: 3 });
}
