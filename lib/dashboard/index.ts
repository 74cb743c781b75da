export { SchedulingDashboardModule } from './dashboard.module.js';
export type { DashboardGuard, DashboardOptions, DashboardRequest } from './options.js';
