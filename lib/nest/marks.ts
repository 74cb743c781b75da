const MARKS = 'nestjs-scheduling:marks';

export type DecoratorName =
  | 'Scheduled'
  | 'DefineSchedule'
  | 'OnSchedule'
  | 'OnOneServer'
  | 'Leader'
  | 'WithoutOverlapping'
  | 'ShouldBeUnique'
  | 'ShouldBeUniqueUntilProcessing'
  | 'DebounceFor'
  | 'MaxConcurrent'
  | 'RateLimited'
  | 'ThrottlesExceptions'
  | 'OnJob';

/**
 * One use of one of our decorators. Decorators only take notes: their arguments are checked at
 * boot, when the task or job that they belong to can be named.
 */
export interface Mark {
  readonly decorator: DecoratorName;
  readonly args: readonly unknown[];
  /** `other` is a static method, a property or an accessor, where no decorator has any effect. */
  readonly place: 'class' | 'method' | 'other';
  readonly member: string | symbol | undefined;
  /** The class that it was written in, which may be a base class. */
  readonly declaredIn: object;
}

export type AnyDecorator = (
  target: object,
  member?: string | symbol,
  descriptor?: PropertyDescriptor,
) => void;

const loadedMarks: Mark[] = [];

export function mark(decorator: DecoratorName, ...args: unknown[]): AnyDecorator {
  return (target, member, descriptor) => {
    const declaredIn = typeof target === 'function' ? target : target.constructor;
    const isMethod = target !== declaredIn && typeof descriptor?.value === 'function';
    const place = member === undefined ? 'class' : isMethod ? 'method' : 'other';
    const note: Mark = { decorator, args, place, member, declaredIn };
    const prototype = declaredIn.prototype as object;
    const marks = ownMarks(prototype);
    // A member's decorators apply together, from the bottom up. This keeps them in reading order.
    marks.splice(marks.findLastIndex((other) => other.member !== member) + 1, 0, note);
    // Not on the class, which another decorator may replace by a proxy or copy the metadata of.
    Reflect.defineMetadata(MARKS, marks, prototype);
    if (isTaskOrLeaderMark(note)) loadedMarks.push(note);
  };
}

/** The marks of a class and of its base classes, base classes first. */
export function marksOf(type: object | null): Mark[] {
  return typeof type === 'function' ? inheritedMarks(type.prototype as object | undefined) : [];
}

/** Whether it is of a decorator that means something on a task only. */
export function isTaskMark({ decorator }: Mark): boolean {
  return ['Scheduled', 'DefineSchedule', 'OnSchedule', 'OnOneServer'].includes(decorator);
}

export function isTaskOrLeaderMark(mark: Mark): boolean {
  return isTaskMark(mark) || mark.decorator === 'Leader';
}

/** Whether it is of a decorator that has the scheduler call its method. */
export function isTrigger({ decorator }: Mark): boolean {
  return decorator === 'Scheduled' || decorator === 'OnSchedule';
}

/** Those of every class that the process has loaded, whether or not an app provides it. */
export function allTaskAndLeaderMarks(): readonly Mark[] {
  return loadedMarks;
}

/** Drops each mark that a subclass replaced, which is one with the same `slot`. */
export function withoutReplaced(marks: readonly Mark[], slot: (mark: Mark) => string): Mark[] {
  const nearest = new Map(marks.map((mark) => [slot(mark), mark.declaredIn]));
  return marks.filter((mark) => nearest.get(slot(mark)) === mark.declaredIn);
}

function inheritedMarks(prototype: object | null | undefined): Mark[] {
  if (!prototype) return [];
  const base = Object.getPrototypeOf(prototype) as object | null;
  return [...inheritedMarks(base), ...ownMarks(prototype)];
}

function ownMarks(prototype: object): Mark[] {
  return (Reflect.getOwnMetadata(MARKS, prototype) as Mark[] | undefined) ?? [];
}
