const MARKS = 'nestjs-scheduling:marks';

export type DecoratorName =
  | 'Scheduled'
  | 'DefineSchedule'
  | 'OnOneServer'
  | 'WithoutOverlapping'
  | 'ShouldBeUnique'
  | 'ShouldBeUniqueUntilProcessing'
  | 'DebounceFor';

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

export function mark(decorator: DecoratorName, ...args: unknown[]): AnyDecorator {
  return (target, member, descriptor) => {
    const declaredIn = typeof target === 'function' ? target : target.constructor;
    const isMethod = target !== declaredIn && typeof descriptor?.value === 'function';
    const place = member === undefined ? 'class' : isMethod ? 'method' : 'other';
    const note: Mark = { decorator, args, place, member, declaredIn };
    const marks = ownMarks(declaredIn);
    // A member's decorators apply together, from the bottom up. This keeps them in reading order.
    marks.splice(marks.findLastIndex((other) => other.member !== member) + 1, 0, note);
    Reflect.defineMetadata(MARKS, marks, declaredIn);
  };
}

/** The marks of a class and of its base classes, base classes first. */
export function marksOf(type: object | null): Mark[] {
  if (typeof type !== 'function') return [];
  return [...marksOf(Object.getPrototypeOf(type) as object | null), ...ownMarks(type)];
}

/** Drops each mark that a subclass replaced, which is one with the same `slot`. */
export function withoutReplaced(marks: readonly Mark[], slot: (mark: Mark) => string): Mark[] {
  const nearest = new Map(marks.map((mark) => [slot(mark), mark.declaredIn]));
  return marks.filter((mark) => nearest.get(slot(mark)) === mark.declaredIn);
}

function ownMarks(type: object): Mark[] {
  return (Reflect.getOwnMetadata(MARKS, type) as Mark[] | undefined) ?? [];
}
