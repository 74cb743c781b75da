import { type ArgumentsHost, Catch, HttpException, Inject, Logger } from '@nestjs/common';
import { BaseExceptionFilter, HttpAdapterHost } from '@nestjs/core';
import type { DashboardRequest } from '../options.js';
import { refusalPage } from './files.js';
import { failure, send } from './reply.js';

/** Nest's words for a guard that returned false, or gave no reason. */
const NO_REASON = /^(Forbidden( resource)?|Unauthorized)$/;

/** The requests that every guard has let in. */
export const admitted = new WeakSet<DashboardRequest>();

/** Stands for whatever a guard may throw to refuse. Other HTTP exceptions are left to the app's filters. */
class AccessDenied {
  static [Symbol.hasInstance](error: unknown): boolean {
    return !(error instanceof HttpException) || [401, 403].includes(error.getStatus());
  }
}

/** Gives a guard's reason to a person as a page, and to the dashboard's script as JSON. */
@Catch(AccessDenied)
export class RefusalFilter extends BaseExceptionFilter {
  private readonly log = new Logger('SchedulingDashboard');

  constructor(@Inject(HttpAdapterHost) private readonly host: HttpAdapterHost) {
    super();
  }

  override catch(error: unknown, context: ArgumentsHost): void {
    const { httpAdapter } = this.host;
    const http = context.switchToHttp();
    const [request, response] = [http.getRequest<DashboardRequest>(), http.getResponse<unknown>()];
    if (admitted.has(request)) return super.catch(error, context);
    // The guard may have answered by itself, with a redirect to the sign-in.
    if (httpAdapter.isHeadersSent(response)) return;

    const reply = request.headers.accept?.includes('text/html') ? refusalPage : failure;
    send(httpAdapter, response, reply(...this.explain(error)));
  }

  /** Only the message of an HTTP exception is meant for strangers. */
  private explain(error: unknown): [reason: string, status: number] {
    if (error instanceof HttpException) {
      const reason = NO_REASON.test(error.message) ? 'The guard gave no reason.' : error.message;
      return [reason, error.getStatus()];
    }
    this.log.error(error);
    return ['The guard threw an error, which is in the log of the app.', 403];
  }
}
