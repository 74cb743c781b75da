import { SchedulingError } from '../../support/errors.js';

/**
 * This folder holds what we use of other packages beyond their public API, which any release of
 * theirs may change. This is the error for finding such a change.
 */
export function unsupported(packageName: string, purpose: string): SchedulingError {
  return new SchedulingError(
    'UNSUPPORTED_VERSION',
    `The installed version of ${packageName} has changed what nestjs-scheduling needs to ` +
      `${purpose}. Upgrade nestjs-scheduling, or go back to the ${packageName} that last worked.`,
  );
}
