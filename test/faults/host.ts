import { machineTime, type Recorder } from './history.js';
import { Child } from './processes.js';
import { startFaultyProxy } from './proxy.js';
import type { ReplicaSettings } from './workload.js';

const MOST_FAILED_BOOTS = 20;

/** A place for one replica: its proxy, its clock, and whichever process fills it now. */
export class Host {
  private child: Child;
  private readonly children: Child[] = [];
  private skewMs = 0;
  private failedBoots = 0;

  static async start(settings: ReplicaSettings, record: Recorder, distanceMs: number) {
    const url = new URL(settings.url);
    const proxy = await startFaultyProxy(Number(url.port), distanceMs);
    url.port = String(proxy.port);
    return new Host(proxy, { ...settings, url: url.href }, record);
  }

  private constructor(
    readonly proxy: Awaited<ReturnType<typeof startFaultyProxy>>,
    private readonly settings: ReplicaSettings,
    private readonly record: Recorder,
  ) {
    this.child = this.spawn();
  }

  /** The current process, once it has booted. One that has exited is replaced. */
  async replica(): Promise<Child> {
    if (!this.child.isAlive) this.child = this.spawn();
    const { child } = this;
    await child.booted;
    if (child.isAlive) this.failedBoots = 0;
    if (child.isAlive && child === this.child) return child;
    if (!child.isAlive && ++this.failedBoots > MOST_FAILED_BOOTS) {
      throw new Error(`The replica does not boot. Its logs are in ${this.settings.directory}`);
    }
    return this.replica();
  }

  async kill() {
    await (await this.replica()).stop('SIGKILL');
    await this.replica();
  }

  /** The new process is up before the old one is told to stop. */
  async deploy() {
    await this.replica();
    // Read after the wait, or two deploys at once would stop the same process and orphan another.
    const old = this.child;
    this.child = this.spawn();
    await this.replica();
    await old.stop('SIGTERM');
  }

  /** Awaits `trouble`, and records its time against every process that was here meanwhile. */
  async suffer(trouble: () => Promise<void>) {
    const from = machineTime();
    await trouble();
    const lastsMs = machineTime() - from;
    for (const { pid, exitedAt } of this.children) {
      if (exitedAt > from) this.record({ type: 'trouble', of: pid, lastsMs }, from);
    }
  }

  /** Steps the clock. It stays wrong, for later processes too, until the next step. */
  async setSkew(skewMs: number) {
    this.skewMs = skewMs;
    await (await this.replica()).command('skew', skewMs);
  }

  async stop() {
    await Promise.all(this.children.map((child) => child.stop('SIGKILL')));
    this.proxy.stop();
  }

  private spawn() {
    const child = new Child('app', this.settings, this.record, this.skewMs);
    this.children.push(child);
    return child;
  }
}
