import { NotFoundException } from '@nestjs/common';
import { UnknownTaskError } from '../../support/errors.js';

/**
 * An app's exception filter tells a 404 from a crash by `instanceof HttpException`. The error is
 * thrown in a layer that knows nothing of Nest, so it gets that base class here.
 */
export function treatUnknownTaskAsNotFound(): void {
  Object.setPrototypeOf(UnknownTaskError.prototype, NotFoundException.prototype);
}
