import { Controller, HttpCode, HttpStatus, Post } from '@nestjs/common';
import type { DispatchOutcome } from 'nestjs-scheduling';
import { SalesReport } from './sales-report.js';

@Controller('reports')
export class ReportsController {
  constructor(private readonly salesReport: SalesReport) {}

  @Post('sales')
  @HttpCode(HttpStatus.ACCEPTED)
  async requestSales(): Promise<{ outcome: DispatchOutcome }> {
    return { outcome: await this.salesReport.request() };
  }
}
