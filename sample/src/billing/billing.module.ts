import { Module } from '@nestjs/common';
import { InvoiceExport } from './invoice-export.js';
import { Orders } from './orders.js';
import { Payments } from './payments.js';
import { SubscriptionBilling } from './subscription-billing.js';

@Module({ providers: [Orders, InvoiceExport, Payments, SubscriptionBilling], exports: [Orders] })
export class BillingModule {}
