import { Module } from '@nestjs/common';
import { TenantMail } from './tenant-mail.js';
import { TenantsController } from './tenants.controller.js';

@Module({ controllers: [TenantsController], providers: [TenantMail] })
export class TenantsModule {}
