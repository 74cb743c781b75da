import type { Calendar } from '../../calendar/calendar.js';
import type { Cluster } from '../cluster.js';
import {
  type Declaration,
  type Peer,
  type Profile,
  runsHandler,
  runsTask,
} from '../declaration.js';
import type { TaskDefinition } from '../definition/task-definition.js';
import { isProduction, productionFirst, yieldsToProduction } from '../disagreements/production.js';

/**
 * A replica's part in one task.
 * - `preferred`: it starts each occurrence.
 * - `backup`: it looks a moment later, and starts what the preferred replica did not.
 * - `spare`: it would run the task, but does not follow its occurrences.
 * - `excluded`: no live replica is in the task's environment, and this one says so.
 * - `standing-back`: it leaves the task to production.
 * - `idle`: it does not have the task, has stopped it, or leaves it to another environment.
 */
export type Role = 'preferred' | 'backup' | 'spare' | 'excluded' | 'standing-back' | 'idle';

export interface Assignment {
  readonly role: Role;
  /** The schedule in force. */
  readonly calendar: Calendar;
  /** Whether any live replica would run the task, by its timer or when it is asked to. */
  readonly isRun: boolean;
  /** The id of the replica that starts each occurrence. */
  readonly preferred?: string | undefined;
}

/** A task, as far as the view of the replicas concerns it. */
export interface Declared {
  readonly name: string;
  readonly declaration: Declaration;
  readonly cluster: Cluster;
}

interface DeclaredHere extends Declared {
  readonly definition: TaskDefinition;
  readonly hash: number;
}

/** One replica's declaration of a task. */
interface Offer {
  readonly id: string;
  readonly profile: Profile;
  readonly declaration: Declaration;
  readonly declaredAt: number;
  readonly isBlocked?: boolean | undefined;
}

/** With two, any two replicas can fail at once, and a run still costs the same in any fleet. */
export const BACKUPS = 2;

/**
 * Works out from the view who runs a task and on which schedule. Every replica comes to the same.
 * `isNew` says that the task has been added since this replica last published.
 */
export function assign(task: DeclaredHere, isNew: boolean): Assignment {
  const { definition, cluster } = task;
  const { offers, own } = offersWithOwn(task, isNew);
  const runners = runnersAmong(offers);
  const candidates = runners.filter(takesWork);
  const inForce = definition.onEveryServer ? own : inForceAmong(offers, runners);
  const declared =
    inForce === own ? undefined : cluster.calendars.fromSpec(inForce.declaration.spec);
  const isOwn = !declared || declared.identity === definition.calendar.identity;
  return {
    role: roleOf(task, own, runners),
    calendar: isOwn ? definition.calendar : declared,
    isRun: offers.some(isActive),
    preferred: candidates[task.hash % candidates.length]?.id,
  };
}

/** The declaration that is in force for a task that only other replicas have. */
export function latestDeclared(
  name: string,
  peers: readonly Peer[],
): { declaration: Declaration; isRun: boolean } {
  const offers = offersOf(name, peers);
  const { declaration } = inForceAmong(offers, runnersAmong(offers));
  return { declaration, isRun: offers.some(isActive) };
}

/** Whether more replicas would run the task than follow its occurrences. */
export function hasSpares({ name, cluster }: Declared): boolean {
  return runnersAmong(offersOf(name, cluster.replica.view.members)).length > 1 + BACKUPS;
}

/** Whether any live replica runs the task unasked, by its timer or from the crontab. */
export function hasRunner({ name, cluster }: Declared): boolean {
  return cluster.replica.view.members.some((member) => runsTask(member, name));
}

/** Of the live replicas that run the task or its stored schedules unasked, the one that began first. */
export function firstRunner({
  name,
  cluster,
  declaration,
}: Declared): { id: string; since: number } | undefined {
  const { members } = cluster.replica.view;
  const runners =
    declaration.kind === 'stored'
      ? members
          .filter((member) => runsHandler(member, name))
          .map(({ id, heartbeat }) => ({ id, since: heartbeat.startedAt }))
      : runnersAmong(offersOf(name, members)).map(({ id, declaredAt }) => ({
          id,
          since: declaredAt,
        }));
  return runners.sort((a, b) => a.since - b.since)[0];
}

/** How many places `position` comes after `first`, in a ring of that size. */
export function rankFrom(first: number, position: number, size: number): number {
  return (position - (first % size) + size) % size;
}

function roleOf({ hash, definition }: DeclaredHere, own: Offer, runners: readonly Offer[]): Role {
  const { status } = own.declaration;
  if (status === 'stopped') return 'idle';
  if (status === 'excluded') return runners.length > 0 ? 'idle' : 'excluded';
  if (yieldsToProduction(own.profile) && runners.some(isProduction)) return 'standing-back';
  if (own.profile.role !== 'scheduler') return 'spare';
  if (definition.onEveryServer) return 'preferred';

  const candidates = runners.filter(takesWork);
  const rank = rankFrom(hash, candidates.indexOf(own), candidates.length);
  if (rank === 0) return 'preferred';
  // Any replica's filter may be the one that says yes, so all of them must look.
  const isFiltered = candidates.some(({ declaration }) => declaration.hasFilters);
  return rank <= BACKUPS || isFiltered ? 'backup' : 'spare';
}

/** Our own declaration is taken as it is now, which may be newer than the published one. */
function offersWithOwn(task: Declared, isNew: boolean): { offers: Offer[]; own: Offer } {
  const { replica, profile } = task.cluster;
  const { members } = replica.view;
  const { declaration } = task;
  const member = members.find(({ id }) => id === replica.id);
  const sinceStart = member?.heartbeat.startedAt ?? 0;
  const declaredAt = member && isNew ? Infinity : (declaration.declaredAt ?? sinceStart);
  const own = { id: replica.id, profile, declaration, declaredAt };
  const offers = members
    .map((peer) => (peer === member ? own : offerOf(task.name, peer)))
    .filter((offer) => offer !== undefined);
  return { offers: member ? offers : [own, ...offers], own };
}

function offersOf(name: string, peers: readonly Peer[]): Offer[] {
  return peers.map((peer) => offerOf(name, peer)).filter((offer) => offer !== undefined);
}

function offerOf(name: string, peer: Peer): Offer | undefined {
  const { id, profile, heartbeat, declarations, isBlocked } = peer;
  const declaration = declarations.get(name);
  if (!declaration) return undefined;
  const declaredAt = declaration.declaredAt ?? heartbeat.startedAt;
  return { id, profile, declaration, declaredAt, isBlocked };
}

/** The replicas that run the task on its schedule. */
function runnersAmong(offers: readonly Offer[]): Offer[] {
  const willing = offers.filter((offer) => offer.profile.role !== 'observer' && isActive(offer));
  return productionFirst(willing);
}

/** The one that was declared last, by a runner if there is any. At one instant, the replica that joined later wins. */
function inForceAmong(offers: readonly Offer[], runners: readonly Offer[]): Offer {
  return (runners.length > 0 ? runners : offers).reduce((latest, offer) =>
    offer.declaredAt >= latest.declaredAt ? offer : latest,
  );
}

/** All replicas must count the same ones, or each could leave a task to the others. */
export function takesWork({ profile, isBlocked }: Pick<Offer, 'profile' | 'isBlocked'>): boolean {
  return profile.role === 'scheduler' && !isBlocked;
}

function isActive({ declaration }: Offer): boolean {
  return declaration.status === 'active';
}
