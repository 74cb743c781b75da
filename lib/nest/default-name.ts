import type { Type } from '@nestjs/common';
import { digest } from '../coordination/keys.js';
import { SchedulingError } from '../support/errors.js';
import { labelOf, methodOf } from './providers.js';

/** Minifiers use one or two characters, and three in a large bundle. `Tax` and `SMS` are words. */
const MINIFIED = /^(?:[\w$]{0,2}|(?![A-Z][a-z]{2}|[A-Z]{3})[\w$]{3})$/;

/** Refuses to name a task after a class whose name the next build may change. */
export function checkDefaultName(type: Type, member: string | symbol, decorator: string): void {
  const cause = whyUnstable(type);
  if (!cause) return;
  throw new SchedulingError(
    'INVALID_DECORATOR',
    `@${decorator} on ${labelOf(type, member)} needs a name, because its class ${cause}. ` +
      `Replicas agree on a task by its name, so two builds that name it differently would each ` +
      `run it. Write @${decorator}(schedule, { name: '...' }), or keep class names in the build.`,
  );
}

/** The same for a method with a job policy, whose locks are named after its class. */
export function checkGuardedName(type: Type, member: string | symbol, decorator: string): void {
  const cause = whyUnstable(type);
  if (!cause) return;
  throw new SchedulingError(
    'INVALID_DECORATOR',
    `@${decorator} on ${labelOf(type, member)} cannot hold, because its class ${cause}. ` +
      `Replicas agree on a lock by the names of the class and method, which another build may ` +
      `change. Give the class a longer name, or keep class names in the build.`,
  );
}

/** Whether a class has the name that its author gave it. */
export function hasStableName({ name }: Type): boolean {
  return !MINIFIED.test(name);
}

function whyUnstable(type: Type): string | undefined {
  if (hasStableName(type)) return undefined;
  return type.name === '' ? 'has no name' : `name "${type.name}" looks minified`;
}

/** A short digest of a method's code, or of its class's if a decorator has wrapped the method. */
export function codeOf(type: Type, member: string | symbol): string {
  const method = methodOf(type, member);
  const source = String(method);
  const isWrapped = !source.replace(/^async\s+/, '').startsWith(String(member));
  return digest(isWrapped ? String(type) : source).slice(0, 8);
}
