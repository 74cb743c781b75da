import type { Type } from '@nestjs/common';
import { type Mode, type Policy, readPolicy, type Subject } from '../../jobs/policy.js';
import { PolicyTable } from '../../jobs/policy-table.js';
import { naming } from '../../support/errors.js';
import { isLegacyHandler, processedQueueOf } from '../compat/bullmq.js';
import { checkGuardedName } from '../default-name.js';
import { type DecoratorName, type Mark, marksOf, withoutReplaced } from '../marks.js';
import { checkPlace, isTaskMethod, labelOf, methodOf, misplaced } from '../providers.js';

/** What the job decorators of one class ask for. */
export interface Declarations {
  /** Set for every processor, with or without policies. */
  readonly processor: { readonly queueName: string; readonly table: PolicyTable } | undefined;
  readonly methods: ReadonlyMap<string | symbol, PolicyTable>;
}

const MODES: Partial<Record<DecoratorName, Mode>> = {
  ShouldBeUnique: 'unique',
  ShouldBeUniqueUntilProcessing: 'unique-until-processing',
  DebounceFor: 'debounce',
  WithoutOverlapping: 'without-overlapping',
};

/** Reads and checks the job decorators of a class. Those on tasks belong to the scheduler. */
export function readDeclarations(type: Type): Declarations {
  const queueName = processedQueueOf(type);
  const marks = jobMarksOf(type);
  const isOnProcessor = ({ member }: Mark): boolean =>
    member === undefined || (member === 'process' && queueName !== undefined);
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
        : { queueName, table: readTable(type, onProcessor, 'jobs') },
    methods: new Map([...members].map((member) => [member, tableOf(member)])),
  };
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
  if (isProcessor && mark.decorator !== 'WithoutOverlapping') {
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

function readTable(type: Type, marks: readonly Mark[], subject: Subject): PolicyTable {
  const policies = new Map(marks.map((mark) => [mark, read(type, mark, subject)]));
  const slot = (mark: Mark): string => `${mark.decorator}:${policies.get(mark)!.job ?? ''}`;
  return new PolicyTable(withoutReplaced(marks, slot).map((mark) => policies.get(mark)!));
}

function read(type: Type, { decorator, member, args }: Mark, subject: Subject): Policy {
  const label = `@${decorator} on ${labelOf(type, member)}`;
  return naming(label, () => readPolicy(MODES[decorator]!, args, subject, label));
}

function readMethod(type: Type, marks: readonly Mark[]): PolicyTable {
  const table = readTable(type, marks, 'calls');
  const mark = marks[0]!;
  checkGuardedName(type, mark.member!, mark.decorator);
  if (isKnownToBeSynchronous(type, mark.member!)) {
    throw misplaced(type, mark, 'makes the call wait for the store. Declare the method async.');
  }
  const { collapse, overlap } = table.general!;
  if (collapse?.mode === 'unique-until-processing' && !overlap) {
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
