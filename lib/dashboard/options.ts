import type { IncomingHttpHeaders } from 'node:http';
import type { CanActivate, ModuleMetadata, Type } from '@nestjs/common';
import { SchedulingError } from '../support/errors.js';
import { checkOptions, checkValue, readText } from '../support/options.js';

/** What the requests of Express and Fastify have in common. */
export interface DashboardRequest {
  readonly headers: IncomingHttpHeaders;
  readonly method: string;
  readonly ip?: string | undefined;
}

/** A Nest guard, as a class or an instance, or a function that returns `true` to let a request in. */
export type DashboardGuard<Request = DashboardRequest> =
  Type<CanActivate> | CanActivate | ((request: Request) => boolean | Promise<boolean>);

/** The options of `SchedulingDashboardModule.forRoot()`. */
export interface DashboardOptions<Request = DashboardRequest> {
  /** Decides who may see the page and use its actions. Of a list, all must agree. */
  readonly guard: DashboardGuard<Request> | readonly DashboardGuard<Request>[];
  /** Where the page is served, below the app's global prefix. The default is `scheduling`. */
  readonly path?: string | undefined;
  /** The modules that provide what a guard class injects. */
  readonly imports?: ModuleMetadata['imports'];
  /** Put on the dashboard's routes, such as the `Public()` that exempts them from a global guard. */
  readonly decorators?: readonly RouteDecorator[] | undefined;
}

/** A decorator that fits both a controller and its methods, as those of `SetMetadata` do. */
type RouteDecorator = ClassDecorator & MethodDecorator;

export type NestGuard = Type<CanActivate> | CanActivate;

export interface DashboardSettings {
  readonly guards: NestGuard[];
  readonly path: string;
  readonly decorators: readonly RouteDecorator[];
  readonly imports: NonNullable<ModuleMetadata['imports']>;
}

const OWNER = 'SchedulingDashboardModule.forRoot()';

export function readOptions(options: Partial<DashboardOptions<never>> = {}): DashboardSettings {
  checkOptions(OWNER, options, ['guard', 'path', 'imports', 'decorators']);
  const { guard, path = 'scheduling', imports = [], decorators = [] } = options;
  const guards = [guard ?? []].flat();
  if (guards.length === 0) {
    throw new SchedulingError(
      'INVALID_OPTION',
      `${OWNER} needs a "guard", because the page shows errors and output and can run tasks. ` +
        `Pass a Nest guard, or a function of the request that returns true to let it in.`,
    );
  }
  checkValue(Array.isArray(imports), 'The dashboard\'s "imports"', 'a list of modules', imports);
  const areDecorators =
    Array.isArray(decorators) && decorators.every((one) => typeof one === 'function');
  checkValue(
    areDecorators,
    'The dashboard\'s "decorators"',
    'a list such as [Public()]',
    decorators,
  );
  return {
    decorators,
    guards: guards.map(toNestGuard),
    path: readText('The dashboard\'s "path"', path),
    imports,
  };
}

function toNestGuard(guard: DashboardGuard<never>): NestGuard {
  if (isNestGuard(guard)) return guard;
  const expected = 'a Nest guard or a function of the request';
  checkValue(typeof guard === 'function', 'The dashboard\'s "guard"', expected, guard);
  return {
    // Only `true` admits, so that a function that returns a header or an error stays shut.
    canActivate: async (context) =>
      (await guard(context.switchToHttp().getRequest<never>())) === true,
  };
}

function isNestGuard(guard: DashboardGuard<never>): guard is NestGuard {
  if (typeof guard !== 'function') return typeof guard?.canActivate === 'function';
  // A class may define `canActivate` as a property, which its prototype does not show.
  return typeof guard.prototype?.canActivate === 'function' || /^class\b/.test(String(guard));
}
