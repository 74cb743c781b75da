import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';

const CUSTOMERS = [1, 2, 3, 4, 5, 6, 7, 8];

/** Stands in for the table of subscribers, and for the payment provider's slow API. */
@Injectable()
export class Payments {
  async customersAfter(id: number): Promise<number[]> {
    return CUSTOMERS.filter((customer) => customer > id);
  }

  /** A real provider takes money once for each `idempotencyKey`, however often it is sent. */
  async charge(_customer: number, _idempotencyKey: string): Promise<void> {
    await sleep(500);
  }
}
