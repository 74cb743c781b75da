import {
  type ArgumentsHost,
  Catch,
  type ExceptionFilter,
  HttpException,
  Inject,
} from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { DashboardRequest } from '../options.js';
import { refusalPage } from './files.js';
import { failure, send } from './reply.js';

/** Nest's words for a guard that returned false, or gave no reason. */
const NO_REASON = /^(Forbidden( resource)?|Unauthorized)$/;

/** Stands for any 401 or 403, whatever its class. Other exceptions are left to the app's filters. */
class AccessDenied {
  static [Symbol.hasInstance](error: unknown): boolean {
    return error instanceof HttpException && [401, 403].includes(error.getStatus());
  }
}

/** Gives a guard's reason to a person as a page, and to the dashboard's script as JSON. */
@Catch(AccessDenied)
export class RefusalFilter implements ExceptionFilter {
  constructor(@Inject(HttpAdapterHost) private readonly host: HttpAdapterHost) {}

  catch(error: HttpException, context: ArgumentsHost): void {
    const { httpAdapter } = this.host;
    const http = context.switchToHttp();
    const response: unknown = http.getResponse();
    // The guard may have answered by itself, with a redirect to the sign-in.
    if (httpAdapter.isHeadersSent(response)) return;

    const status = error.getStatus();
    const reason = NO_REASON.test(error.message) ? 'The guard gave no reason.' : error.message;
    const wantsPage = http.getRequest<DashboardRequest>().headers.accept?.includes('text/html');
    send(httpAdapter, response, (wantsPage ? refusalPage : failure)(reason, status));
  }
}
