import type { Type } from '@nestjs/common';
import { refuseUnknownJob } from '../../jobs/routing.js';
import { naming, SchedulingError } from '../../support/errors.js';
import { checkValue } from '../../support/options.js';
import { type Mark, mark, marksOf, withoutReplaced } from '../marks.js';
import { loadNestBullmq } from '../optional-peers.js';
import { checkPlace, labelOf, methodOf } from '../providers.js';
import type { BullJob, BullWorker } from './bull-types.js';
import { injectGuards } from './interception.js';

type Member = string | symbol;
type Handler = (job: BullJob, token?: string, signal?: AbortSignal) => unknown;

/** It marks the router's own `process`, and shows through our interceptors. */
const ROUTES_JOBS = Symbol.for('nestjs-scheduling:routes-jobs');

const knownRoutes = new WeakMap<Type, ReadonlyMap<string, Member>>();
let isInUse = false;

/** A `WorkerHost` that hands each job to the method whose `@OnJob` has the job's name. */
export abstract class JobRouter {
  /** The BullMQ worker, once the app has started. */
  declare readonly worker: BullWorker;

  /** A job of an unknown name is put off for ten minutes, for a newer replica to take, and then fails. */
  async process(job: BullJob, token?: string, signal?: AbortSignal): Promise<unknown> {
    const type = this.constructor as Type;
    const routes = routesOf(type);
    const member = routes.get(job.name);
    if (member === undefined) throw refuseUnknownJob(job, type.name, [...routes.keys()]);
    return (Reflect.get(this, member) as Handler).call(this, job, token, signal);
  }
}

Object.defineProperty(JobRouter.prototype.process, ROUTES_JOBS, { value: true });

/**
 * Has a method of a `JobRouter` handle the jobs of one name. It gets the job, the worker's token and
 * the signal, and a job policy on it is for that name.
 */
export function OnJob(name: string): MethodDecorator {
  const takeNote = mark('OnJob', name);
  return (target, member, descriptor) => {
    isInUse = true;
    takeNote(target, member, descriptor);
    injectGuards(typeof target === 'function' ? (target.prototype as object) : target);
  };
}

/** `@nestjs/bullmq` accepts only a `WorkerHost`. It is an optional peer, so this base class comes late. */
export async function makeRoutersWorkerHosts(): Promise<void> {
  if (!isInUse) return;
  const { WorkerHost } = await loadNestBullmq();
  Object.setPrototypeOf(JobRouter.prototype, WorkerHost.prototype);
}

export function isRouter(type: Type): boolean {
  return type.prototype instanceof JobRouter;
}

/** False if a subclass has its own `process`, which may handle further names. */
export function routesEveryJob(type: Type): boolean {
  return ROUTES_JOBS in methodOf(type, 'process');
}

/** The method for each job name. */
export function routesOf(type: Type): ReadonlyMap<string, Member> {
  if (!knownRoutes.has(type)) knownRoutes.set(type, readRoutes(type));
  return knownRoutes.get(type)!;
}

function readRoutes(type: Type): Map<string, Member> {
  const marks = marksOf(type).filter(({ decorator }) => decorator === 'OnJob');
  const routes = new Map<string, Member>();
  for (const route of withoutReplaced(marks, (each) => readName(type, each))) {
    const name = readName(type, route);
    const rival = routes.get(name);
    if (rival !== undefined) {
      throw new SchedulingError(
        'INVALID_DECORATOR',
        `${labelOf(type, rival)} and ${labelOf(type, route.member)} both have @OnJob('${name}'), ` +
          `and a job runs only once. Remove one.`,
      );
    }
    routes.set(name, route.member!);
  }
  return routes;
}

function readName(type: Type, route: Mark): string {
  const [name] = route.args;
  checkPlace(type, route);
  naming(`@OnJob on ${labelOf(type, route.member)}`, () => {
    const isName = typeof name === 'string' && name.trim() !== '';
    checkValue(isName, 'Its argument', 'the name of one job', name);
  });
  return (name as string).trim();
}
