import { Injectable } from '@nestjs/common';

export interface Order {
  readonly placedAt: Date;
  readonly cents: number;
}

const ORDER_EVERY_MS = 2000;

/** Stands in for the shop's database. Every replica sees the same order every two seconds. */
@Injectable()
export class Orders {
  async placedBetween(from: Date, until: Date): Promise<Order[]> {
    const orders: Order[] = [];
    let number = Math.ceil(from.getTime() / ORDER_EVERY_MS);
    for (; number * ORDER_EVERY_MS < until.getTime(); number++) {
      orders.push({
        placedAt: new Date(number * ORDER_EVERY_MS),
        cents: 1250 * (1 + (number % 4)),
      });
    }
    return orders;
  }
}

/** What the orders come to, such as `€37.50`. */
export function totalOf(orders: Order[]): string {
  const cents = orders.reduce((sum, order) => sum + order.cents, 0);
  return (cents / 100).toLocaleString('en', { style: 'currency', currency: 'EUR' });
}
