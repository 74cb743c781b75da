import { InjectQueue } from '@nestjs/bullmq';
import { Body, Controller, Get, Param, ParseEnumPipe, Post, UseGuards } from '@nestjs/common';
import type { Queue } from 'bullmq';
import { JobLines, type LineRow } from 'nestjs-scheduling';
import { LoopbackGuard } from '../operations/loopback.guard.js';
import type { Delivery } from './webhooks.processor.js';

const ACTIONS = ['pause', 'resume', 'skip', 'purge'] as const;

@Controller('webhooks/:customer')
@UseGuards(LoopbackGuard)
export class WebhooksController {
  constructor(
    @InjectQueue('webhooks') private readonly queue: Queue<Delivery>,
    private readonly lines: JobLines,
  ) {}

  @Post('events')
  async publish(@Param('customer') customer: string, @Body('type') type = 'ping'): Promise<void> {
    for (const path of ['shop', 'warehouse']) {
      const endpoint = `https://${customer}.example/${path}`;
      await this.queue.add('deliver', { customer, endpoint, type });
    }
  }

  /** "My webhooks are stuck." */
  @Get()
  show(@Param('customer') customer: string): Promise<LineRow[]> {
    return this.lines.get(this.queue, customer);
  }

  @Post(':action')
  async steer(
    @Param('customer') customer: string,
    @Param('action', new ParseEnumPipe(ACTIONS)) action: (typeof ACTIONS)[number],
  ): Promise<{ result: boolean | number }> {
    return { result: await this.lines[action](this.queue, customer) };
  }
}
