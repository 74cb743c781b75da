import type { Job, Queue } from 'bullmq';
import { commandsOf, isRedis, type RedisCommands, scriptOf, useCommands } from './bull-layout.js';
import { RedisScript } from './redis-lines.js';

const ADDING = ['addDelayedJob', 'addStandardJob', 'addPrioritizedJob'];

/** Runs a script of BullMQ, and also returns the job whose removal that announced. */
const watched = (lua: string): string => `
local removed, call = '', redis.call
local redis = setmetatable({ call = function(command, ...)
  if command == 'XADD' then
    local args = { ... }
    for index, value in ipairs(args) do
      if value == 'event' and args[index + 1] == 'removed' then removed = args[index + 3] end
    end
  end
  return call(command, ...)
end }, { __index = redis })
local result = (function()\n${lua}\nend)()
return { result, removed }`;

/**
 * Tells which job a replacement or removal took out. On Redis, BullMQ does not say which job it
 * replaced, and answers alike whether a job was removed or had gone already.
 */
export class Removals {
  /** By the id of the job that replaced it. */
  private readonly replaced = new Map<unknown, string>();
  private readonly adding: RedisCommands | undefined;
  private readonly removing: RedisCommands | undefined;

  constructor(private readonly queue: Queue) {
    this.removing = this.watch(['removeJob'], (code, removed) =>
      removed || code !== 1 ? code : 0,
    );
    this.adding = this.watch(ADDING, (id, removed) => {
      if (removed) this.replaced.set(id, removed);
      return id;
    });
  }

  /** Has a job that is about to be added take note of the one that it replaces. */
  follow(job: Job): void {
    if (this.adding) useCommands(job, this.adding);
  }

  /** It answers once for each job. */
  replacedBy({ id }: Job): string | undefined {
    const jobId = this.replaced.get(id);
    this.replaced.delete(id);
    return jobId;
  }

  /** Resolves to whether this very call removed the job. */
  async remove(jobId: string): Promise<boolean> {
    return (await (this.removing ?? commandsOf(this.queue)).remove(jobId, true)) > 0;
  }

  private watch(
    names: readonly string[],
    answer: (result: unknown, removed: string) => unknown,
  ): RedisCommands | undefined {
    const commands = commandsOf(this.queue);
    if (!isRedis(commands)) return undefined;
    const scripts = names.map((name) => {
      const { lua, keyCount } = scriptOf(this.queue, name);
      return new RedisScript(this.queue, watched(lua), keyCount);
    });
    const execCommand: RedisCommands['execCommand'] = async (client, name, args) => {
      const script = scripts[names.indexOf(name)];
      if (!script) return commands.execCommand(client, name, args);
      return answer(...((await script.run(args)) as [unknown, string]));
    };
    return Object.assign(Object.create(commands) as RedisCommands, { execCommand });
  }
}
