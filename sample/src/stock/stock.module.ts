import { Module } from '@nestjs/common';
import { SearchModule } from '../search/search.module.js';
import { StockSync } from './stock-sync.js';
import { Warehouses } from './warehouses.js';

@Module({ imports: [SearchModule], providers: [Warehouses, StockSync] })
export class StockModule {}
