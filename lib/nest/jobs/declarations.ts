import type { Type } from '@nestjs/common';
import { type Policy, readPolicy, type Subject } from '../../jobs/policy.js';
import { PolicyTable } from '../../jobs/policy-table.js';
import { naming, SchedulingError } from '../../support/errors.js';
import { didYouMean } from '../../support/text.js';
import { isLegacyHandler, processedQueueOf } from '../compat/bullmq.js';
import { checkGuardedName } from '../default-name.js';
import { type DecoratorName, type Mark, marksOf, withoutReplaced } from '../marks.js';
import { checkPlace, isTaskMethod, labelOf, methodOf, misplaced } from '../providers.js';
import { isRouter, routesEveryJob, routesOf } from './job-router.js';

/** What the job decorators of one class ask for. */
export interface Declarations {
  /** Set for every processor, with or without policies. */
  readonly processor: { readonly queueName: string; readonly table: PolicyTable } | undefined;
  readonly methods: ReadonlyMap<string | symbol, PolicyTable>;
}

type Routes = ReturnType<typeof routesOf>;

const MODES: Partial<Record<DecoratorName, Policy['mode']>> = {
  ShouldBeUnique: 'unique',
  ShouldBeUniqueUntilProcessing: 'unique-until-processing',
  DebounceFor: 'debounce',
  WithoutOverlapping: 'without-overlapping',
  MaxConcurrent: 'max-concurrent',
  RateLimited: 'rate-limited',
  ThrottlesExceptions: 'throttles-exceptions',
};

/** Reads and checks the job decorators of a class. Those on tasks belong to the scheduler. */
export function readDeclarations(type: Type): Declarations {
  const queueName = processedQueueOf(type);
  const marks = jobMarksOf(type);
  const routes = checkedRoutes(type, queueName);
  const handlers = new Set(routes.values());
  const isOnProcessor = ({ member }: Mark): boolean =>
    member === undefined ||
    handlers.has(member) ||
    (member === 'process' && queueName !== undefined);
  const onProcessor = marks.filter(isOnProcessor);
  if (queueName === undefined && onProcessor[0]) {
    throw misplaced(
      type,
      onProcessor[0],
      'has no effect, because the class is not a @Processor. Put it on a processor or a method.',
    );
  }
  if (onProcessor[0] && typeof methodOf(type, 'process') !== 'function') {
    throw misplaced(type, onProcessor[0], 'needs process to be a method, not a property.');
  }
  const onMethods = marks.filter((mark) => !isOnProcessor(mark));
  for (const mark of onMethods) checkIsServiceMethod(type, mark, queueName !== undefined);
  const members = new Set(onMethods.map((mark) => mark.member!));
  const tableOf = (member: string | symbol): PolicyTable =>
    readMethod(
      type,
      onMethods.filter((mark) => mark.member === member),
    );
  return {
    processor:
      queueName === undefined
        ? undefined
        : { queueName, table: readProcessor(type, onProcessor, routes) },
    methods: new Map([...members].map((member) => [member, tableOf(member)])),
  };
}

function checkedRoutes(type: Type, queueName: string | undefined): Routes {
  const routes = routesOf(type);
  const refuse = (why: string): Error =>
    new SchedulingError('INVALID_DECORATOR', `${type.name} ${why}`);
  if (routes.size > 0 && !isRouter(type)) {
    throw refuse('has @OnJob methods, which nothing would call. Make it extend JobRouter.');
  }
  if (isRouter(type) && routes.size === 0) {
    throw refuse("is a JobRouter that knows no job. Put @OnJob('the-job-name') on a method.");
  }
  if (isRouter(type) && queueName === undefined) {
    throw refuse("is a JobRouter without a queue. Put @Processor('the-queue') on the class.");
  }
  return routes;
}

/** On a method that handles jobs, a policy would see one call at a time and never the dispatches. */
function checkIsServiceMethod(type: Type, mark: Mark, isProcessor: boolean): void {
  if (isLegacyHandler(methodOf(type, mark.member!))) {
    throw misplaced(
      type,
      mark,
      'cannot govern the jobs of @nestjs/bull. Move the queue to @nestjs/bullmq, and put the ' +
        'decorator on its @Processor class.',
    );
  }
  const collapses = ['ShouldBeUnique', 'ShouldBeUniqueUntilProcessing', 'DebounceFor'];
  if (isProcessor && collapses.includes(mark.decorator)) {
    throw misplaced(
      type,
      mark,
      `would not collapse the queue's jobs, because it is not on process. Put it on the class ` +
        `with { job: 'the-job-name' } or, to collapse calls, move the method to a service.`,
    );
  }
}

function jobMarksOf(type: Type): Mark[] {
  const marks = marksOf(type);
  const jobMarks = marks.filter((mark) => mark.decorator in MODES);
  for (const mark of jobMarks) checkPlace(type, mark);
  return jobMarks.filter(({ member }) => !member || !isTaskMethod({ type, marks }, member));
}

function readProcessor(type: Type, marks: readonly Mark[], routes: Routes): PolicyTable {
  const declared = marks.flatMap((mark) => {
    const policy = read(type, mark, 'jobs');
    const names = [...routes].flatMap(([name, member]) => (member === mark.member ? name : []));
    if (names.length === 0) return [[mark, policy] as const];
    if (policy.job === undefined) return names.map((job) => [mark, { ...policy, job }] as const);
    throw misplaced(type, mark, 'is for the job that @OnJob names. Remove its { job } option.');
  });
  if (routes.size === 0 || !routesEveryJob(type)) return new PolicyTable(inForce(declared));
  for (const [mark, { job }] of declared) {
    if (job === undefined || routes.has(job)) continue;
    const hint = didYouMean(job, [...routes.keys()]);
    throw misplaced(type, mark, `is for the job "${job}", which no @OnJob names.${hint}`);
  }
  return new PolicyTable(inForce(declared), new Set(routes.keys()));
}

/** Without those that a subclass replaced, by the same decorator for the same job name. */
function inForce(declared: readonly (readonly [Mark, Policy])[]): Policy[] {
  const policies = new Map(declared.map(([mark, policy]) => [{ ...mark }, policy]));
  const slot = (mark: Mark): string => `${mark.decorator}:${policies.get(mark)!.job ?? ''}`;
  return withoutReplaced([...policies.keys()], slot).map((mark) => policies.get(mark)!);
}

function read(type: Type, { decorator, member, args }: Mark, subject: Subject): Policy {
  const label = `@${decorator} on ${labelOf(type, member)}`;
  return naming(label, () => readPolicy(MODES[decorator]!, args, subject, label));
}

function readMethod(type: Type, marks: readonly Mark[]): PolicyTable {
  const table = new PolicyTable(inForce(marks.map((mark) => [mark, read(type, mark, 'calls')])));
  const mark = marks[0]!;
  checkGuardedName(type, mark.member!, mark.decorator);
  if (isKnownToBeSynchronous(type, mark.member!)) {
    throw misplaced(type, mark, 'makes the call wait for the store. Declare the method async.');
  }
  const { collapse, overlap, limits } = table.general!;
  if (collapse?.mode === 'unique-until-processing' && !overlap && limits.size === 0) {
    throw misplaced(
      type,
      marks.find(({ decorator }) => MODES[decorator] === collapse.mode)!,
      'has no effect, because a call starts at once. Use @ShouldBeUnique, or add ' +
        '@WithoutOverlapping to let one call wait behind the running one.',
    );
  }
  return table;
}

// Only a compiler that emits decorator metadata can tell. `Object` stands for a type alias.
function isKnownToBeSynchronous(type: Type, member: string | symbol): boolean {
  const prototype = type.prototype as object;
  if (!Reflect.hasMetadata('design:returntype', prototype, member)) return false;
  const returns = Reflect.getMetadata('design:returntype', prototype, member) as Type | undefined;
  return returns?.name !== 'Promise' && returns?.name !== 'Object';
}
