import { MaxConcurrent, RateLimited, WithoutOverlapping } from '../../../lib/index.js';

const id = (data) => data.id;

/** Policies by name, so that a test and its child processes can agree on one. */
export const POLICIES = {
  ordered: () => [WithoutOverlapping({ id, ordered: true })],
  unordered: () => [WithoutOverlapping({ id })],
  slots: () => [MaxConcurrent(2, { id })],
  rate: () => [RateLimited(5, '500ms', { id })],
};
