import { runReplica } from './replica';

it('runs until it has had all four locks', async () => {
  await expect(runReplica()).resolves.toBeUndefined();
}, 300_000);
