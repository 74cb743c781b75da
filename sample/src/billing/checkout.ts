import { InjectQueue, Processor, WorkerHost } from '@nestjs/bullmq';
import {
  Body,
  Controller,
  HttpException,
  HttpStatus,
  Logger,
  type OnModuleInit,
  Post,
} from '@nestjs/common';
import type { Job, Queue } from 'bullmq';
import { Outbox } from 'nestjs-scheduling';
import { EmbeddedPool } from '../embedded/embedded-pool.js';

interface Receipt {
  readonly orderId: number;
}

@Controller('orders')
export class CheckoutController implements OnModuleInit {
  constructor(
    private readonly pool: EmbeddedPool,
    private readonly outbox: Outbox,
    @InjectQueue('receipts') private readonly receipts: Queue<Receipt>,
  ) {}

  async onModuleInit(): Promise<void> {
    await this.pool.query('CREATE TABLE public.orders (id serial PRIMARY KEY)');
  }

  /** The order and its receipt both happen, or neither does. */
  @Post()
  place(@Body() body?: { card?: string }): Promise<Receipt> {
    return this.pool.database.transaction(async (tx) => {
      const { rows } = await tx.query<{ id: number }>(
        'INSERT INTO public.orders DEFAULT VALUES RETURNING id',
      );
      const receipt = { orderId: rows[0]!.id };
      // The transaction of an ORM is passed as it is. That of any other library takes a function.
      await this.outbox.add((sql) => tx.exec(sql), this.receipts, 'send', receipt);
      if (body?.card === 'declined') {
        throw new HttpException('The card was declined.', HttpStatus.PAYMENT_REQUIRED);
      }
      return receipt;
    });
  }
}

@Processor('receipts')
export class ReceiptsProcessor extends WorkerHost {
  private readonly logger = new Logger('Checkout');

  async process({ data }: Job<Receipt>): Promise<void> {
    this.logger.log(`Receipt sent for order ${data.orderId}`);
  }
}
