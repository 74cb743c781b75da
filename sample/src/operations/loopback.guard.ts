import type { IncomingMessage } from 'node:http';
import { type CanActivate, type ExecutionContext, Injectable } from '@nestjs/common';

const LOCAL_HOST = /^(127\.0\.0\.1|localhost)(:\d+)?$/i;

/** Admits this machine only. A real shop would check for a signed-in operator instead. */
@Injectable()
export class LoopbackGuard implements CanActivate {
  canActivate(context: ExecutionContext): boolean {
    const { socket, headers } = context.switchToHttp().getRequest<IncomingMessage>();
    const { host = '', origin = `http://${host}` } = headers;
    // Another site's page in a local browser comes from loopback too, but under its own name.
    return (
      socket.remoteAddress === '127.0.0.1' && LOCAL_HOST.test(host) && origin === `http://${host}`
    );
  }
}
