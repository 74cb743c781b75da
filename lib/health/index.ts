export { type SchedulingHealth, SchedulingHealthIndicator } from './health-indicator.js';
