import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';

export interface StockLevel {
  readonly sku: string;
  readonly units: number;
}

/** Stands in for the warehouses' slow API. */
@Injectable()
export class Warehouses {
  readonly names = ['Hamburg', 'Lyon', 'Porto'];

  async stockIn(_warehouse: string, signal: AbortSignal): Promise<StockLevel[]> {
    await sleep(800, undefined, { signal });
    return [{ sku: 'teapot', units: randomInt(50) }];
  }
}
