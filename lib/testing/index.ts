export { FakeClock } from './fake-clock.js';
export type { RecordedRun, RecordedSkip } from './recorder.js';
export { storeContract } from './store-contract.js';
export { type ModuleBuilder, TestCluster } from './test-cluster.js';
export { withoutPolicies } from './without-policies.js';
