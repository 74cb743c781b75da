import { Module } from '@nestjs/common';
import { InvoiceExport } from './invoice-export.js';
import { Orders } from './orders.js';

@Module({ providers: [Orders, InvoiceExport], exports: [Orders] })
export class BillingModule {}
