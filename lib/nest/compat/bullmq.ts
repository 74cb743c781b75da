// What we use of @nestjs/bullmq. It is not imported: the app may not have it.
import type { ModulesContainer } from '@nestjs/core';
import type { Worker as BullWorker } from 'bullmq';
import { type Module, type Wrapper, wrappersOf } from './container.js';
import { unsupported } from './unsupported.js';

interface Worker {
  run(): Promise<void>;
  readonly processFn?: object;
}

const ON_RUN = Symbol.for('nestjs-scheduling:on-run');

/** The `prefix` of a queue that sets none. */
export const DEFAULT_PREFIX = 'bull';

/** How `getQueueToken` starts its tokens. */
const QUEUE_TOKEN_PREFIX = 'BullQueue_';

/** The queue that `@Processor` names on a class, if it has that decorator. */
export function processedQueueOf(type: object): string | undefined {
  const options = Reflect.getMetadata('bullmq:processor_metadata', type) as
    { name?: string } | undefined;
  return options && (options.name ?? 'default');
}

/** Whether a method has `@Process` of @nestjs/bull. */
export function isLegacyHandler(method: object): boolean {
  return Reflect.hasMetadata('bull:module_queue_process', method);
}

/** The providers of `BullModule.registerQueue()`, by the names of their queues. */
export function registeredQueues(modules: ModulesContainer): Map<string, Wrapper> {
  const queues = new Map<string, Wrapper>();
  for (const wrapper of wrappersOf([...modules.values()])) {
    const name = queueNameOf(wrapper);
    if (name !== undefined) queues.set(name, wrapper);
  }
  if (queues.size === 0 && wrappersOf(bullModules(modules)).some(holdsQueue)) {
    throw unsupported('@nestjs/bullmq', 'find a queue by its name');
  }
  return queues;
}

/** Whether the app registers a queue with @nestjs/bullmq, and not with @nestjs/bull or as a mock. */
export function registersQueue(modules: ModulesContainer): boolean {
  return wrappersOf(bullModules(modules)).some((wrapper) => queueNameOf(wrapper) !== undefined);
}

/** Keeps the app's workers from fetching jobs for as long as `isHeld` says so. */
export function holdBackWorkers(modules: ModulesContainer, isHeld: () => boolean): void {
  const purpose = 'keep workers from starting in a command or the REPL';
  for (const prototype of workerPrototypes(modules, purpose)) holdBack(prototype, isHeld);
}

/** Calls back with each worker that @nestjs/bullmq makes for a processor, before its first fetch. */
export function onWorkerOf(processor: object, listener: (worker: BullWorker) => void): void {
  let worker = Reflect.get(processor, '_worker') as BullWorker | undefined;
  const set = (made: BullWorker | undefined): void => void ((worker = made) && listener(made!));
  Object.defineProperty(processor, '_worker', { get: () => worker, set, configurable: true });
}

/** Calls back as any worker that was constructed with `processor` begins to run. */
export function onWorkerWith(
  modules: ModulesContainer,
  processor: object,
  listener: (worker: BullWorker) => void,
): void {
  Object.defineProperty(processor, ON_RUN, { value: listener });
  for (let prototype of workerPrototypes(modules, 'find the worker of JobPolicies.wrap()')) {
    while (Object.getPrototypeOf(prototype).run) {
      prototype = Object.getPrototypeOf(prototype) as Worker;
    }
    if (ON_RUN in prototype) continue;
    const { run } = Object.defineProperty(prototype, ON_RUN, { value: true });
    prototype.run = async function (this: Worker) {
      Reflect.get(this.processFn ?? {}, ON_RUN)?.(this);
      return run.call(this);
    };
  }
}

function workerPrototypes(modules: ModulesContainer, purpose: string): Worker[] {
  return [...new Set(bullModules(modules).map(({ metatype }) => metatype))].map((type) => {
    // `BullModule.workerClass` can be set but not read.
    const { _workerClass } = type as { _workerClass?: { prototype: Worker } };
    if (typeof _workerClass?.prototype?.run === 'function') return _workerClass.prototype;
    throw unsupported('@nestjs/bullmq', purpose);
  });
}

// On the class, since a worker calls `run` from its constructor, and again from `resume`.
function holdBack(prototype: Worker | null, isHeld: () => boolean): void {
  if (!prototype?.run) return;
  holdBack(Object.getPrototypeOf(prototype) as Worker | null, isHeld);
  const { run } = prototype;
  prototype.run = function (this: Worker) {
    return isHeld() ? Promise.resolve() : run.call(this);
  };
}

// Not by name, which a minifier changes and which the `BullModule` of @nestjs/bull shares.
function bullModules(modules: ModulesContainer): Module[] {
  return [...modules.values()].filter(
    ({ metatype }) => 'registerQueue' in metatype && 'registerFlowProducer' in metatype,
  );
}

function queueNameOf({ token }: Wrapper): string | undefined {
  const isQueue = typeof token === 'string' && token.startsWith(QUEUE_TOKEN_PREFIX);
  return isQueue ? token.slice(QUEUE_TOKEN_PREFIX.length) : undefined;
}

function holdsQueue({ instance }: Wrapper): boolean {
  return typeof (instance as { obliterate?: unknown } | undefined)?.obliterate === 'function';
}
