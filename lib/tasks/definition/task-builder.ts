import { resolve } from 'node:path';
import { checkValue, readFunction, readText } from '../../support/options.js';
import type { AfterHook, AfterStep, BeforeHook, RunOutcome } from '../hooks/hook-types.js';
import type { MailAddresses } from '../hooks/mail-types.js';
import { mailOutcome, readAddresses } from '../hooks/mail.js';
import { type PingCondition, pingStep, type PingUrl } from '../hooks/ping.js';
import { ConstraintBuilder } from './constraint-builder.js';
import { TaskExtras } from './task-extras.js';

type Applies = (outcome: RunOutcome) => boolean;

const always: Applies = () => true;
const succeeded: Applies = ({ status }) => status === 'succeeded';
const failed: Applies = ({ status }) => status === 'failed';
const wroteOutput: Applies = ({ output }) => output !== '';

/** Describes one task: when it runs, under which rules, and what happens around it. */
export class TaskBuilder extends ConstraintBuilder {
  /** Runs the program of an `exec` or `command` task as this user, by name or id. Needs root. */
  user(user: string | number): this {
    const name = typeof user === 'number' ? String(user) : readText('user()', user);
    checkValue(!/\p{Cc}/u.test(name), 'user()', 'a name on one line', user);
    this.#extras().user = name;
    return this;
  }

  /** Calls `hook` before each run. If it throws, the run fails without starting. */
  before(hook: BeforeHook): this {
    readFunction('The argument of before()', hook);
    this.#extras().before.push((run) => hook(run.context));
    return this;
  }

  /** Calls `hook` after each run, however it ended. */
  after(hook: AfterHook): this {
    return this.#addHook('after', always, hook);
  }

  /** Calls `hook` after each run that succeeded. */
  onSuccess(hook: AfterHook): this {
    return this.#addHook('onSuccess', succeeded, hook);
  }

  /** Calls `hook` once after each run that failed or timed out, however often it was retried. */
  onFailure(hook: AfterHook): this {
    return this.#addHook('onFailure', failed, hook);
  }

  /** Writes each run's output to a file, in place of what it held unless `append` is set. */
  sendOutputTo(path: string, append = false): this {
    this.#extras().file = { path: resolve(readText('The output file', path)), append };
    return this;
  }

  /** Adds each run's output to the end of a file. */
  appendOutputTo(path: string): this {
    return this.sendOutputTo(path, true);
  }

  /** Keeps the last 8 kB of each run's output in the task's history. */
  storeOutput(): this {
    this.#extras().storesOutput = true;
    return this;
  }

  /** Mails the end of each run's output. Pass `false` to get a mail even if there was none. */
  emailOutputTo(addresses: MailAddresses, onlyIfOutputExists = true): this {
    const isFlag = typeof onlyIfOutputExists === 'boolean';
    const expected = 'a boolean (several addresses go in one list)';
    checkValue(isFlag, 'The second argument of emailOutputTo()', expected, onlyIfOutputExists);
    return this.#addMail('emailOutputTo', onlyIfOutputExists ? wroteOutput : always, addresses);
  }

  /** Mails the end of each run's output, if there was any. */
  emailWrittenOutputTo(addresses: MailAddresses): this {
    return this.#addMail('emailWrittenOutputTo', wroteOutput, addresses);
  }

  /** Mails the error and the end of the output of each run that failed. */
  emailOutputOnFailure(addresses: MailAddresses): this {
    return this.#addMail('emailOutputOnFailure', failed, addresses);
  }

  /** Requests `url` before each run. */
  pingBefore(url: string | URL): this {
    return this.#addPingBefore('pingBefore', true, url);
  }

  /** Requests `url` before each run, if `condition` holds. */
  pingBeforeIf(condition: PingCondition, url: PingUrl): this {
    return this.#addPingBefore('pingBeforeIf', condition, url);
  }

  /** Requests `url` after each run, however it ended. */
  thenPing(url: string | URL): this {
    return this.#addAfter(always, pingStep('thenPing', true, url));
  }

  /** Requests `url` after each run, if `condition` holds. */
  thenPingIf(condition: PingCondition, url: PingUrl): this {
    return this.#addAfter(always, pingStep('thenPingIf', condition, url));
  }

  /** Requests `url` after each run that succeeded. */
  pingOnSuccess(url: string | URL): this {
    return this.#addAfter(succeeded, pingStep('pingOnSuccess', true, url));
  }

  /** Requests `url` after each run that succeeded, if `condition` holds. */
  pingOnSuccessIf(condition: PingCondition, url: PingUrl): this {
    return this.#addAfter(succeeded, pingStep('pingOnSuccessIf', condition, url));
  }

  /** Requests `url` after each run that failed. */
  pingOnFailure(url: string | URL): this {
    return this.#addAfter(failed, pingStep('pingOnFailure', true, url));
  }

  /** Requests `url` after each run that failed, if `condition` holds. */
  pingOnFailureIf(condition: PingCondition, url: PingUrl): this {
    return this.#addAfter(failed, pingStep('pingOnFailureIf', condition, url));
  }

  #extras(): TaskExtras {
    return (this.settings.extras ??= new TaskExtras());
  }

  #addAfter(applies: Applies, step: AfterStep | undefined): this {
    if (step) this.#extras().after.push((run, outcome) => applies(outcome) && step(run, outcome));
    return this;
  }

  #addHook(method: string, applies: Applies, hook: AfterHook): this {
    readFunction(`The argument of ${method}()`, hook);
    this.#extras().hasAfterHook = true;
    return this.#addAfter(applies, (run, outcome) => hook(run.context, outcome));
  }

  #addMail(method: string, applies: Applies, addresses: MailAddresses): this {
    const to = readAddresses(method, addresses);
    this.#extras().mailMethod ??= method;
    return this.#addAfter(applies, (run, outcome) => mailOutcome(run, outcome, to));
  }

  #addPingBefore(method: string, condition: PingCondition, url: PingUrl): this {
    const step = pingStep(method, condition, url);
    if (step) this.#extras().before.push(step);
    return this;
  }
}

/** Sets up a task or a group. */
export type Configure = (task: TaskBuilder) => unknown;
