import { isDeepStrictEqual } from 'node:util';
import type { Cluster } from '../cluster.js';
import type { Declaration, Peer } from '../declaration.js';
import { latestDeclared } from '../dispatch/assignment.js';
import type { Disagreement } from '../registry/row-types.js';
import type { TaskRules } from '../state/task-state.js';
import { standsBack } from './production.js';

const MOST_LISTED = 50;

/** The method of the builder that sets each rule. */
const METHODS: Readonly<Record<keyof TaskRules, string>> = {
  allowsOverlap: 'allowOverlapping()',
  whenOverlapping: 'whenOverlapping()',
  maxResumes: 'resumable()',
  leaseMs: 'lease()',
  onEveryServer: 'onEveryServer()',
  evenWhenPaused: 'evenWhenPaused()',
  evenInMaintenanceMode: 'evenInMaintenanceMode()',
  overdueAfterMs: 'overdueAfter()',
  jitterMs: 'jitter()',
  startWithinMs: 'startWithin()',
  catchUpMs: 'catchUp()',
  catchUpLimit: 'catchUp()',
};

/** Gives a function that says where a member of the cluster's view differs from what is in force. */
export function disagreementsIn(cluster: Cluster): (member: Peer) => Disagreement[] {
  const { members } = cluster.replica.view;
  const names = new Set(members.flatMap(({ declarations }) => [...declarations.keys()]));
  const inForce = [...names].map((name) => latestDeclared(name, members).declaration);
  return (member) => {
    const ofTasks = inForce.flatMap((latest) => {
      const own = member.declarations.get(latest.name);
      return own ? differences(own, latest, cluster) : lack(member, latest, members);
    });
    return [...standingBack(member, members), ...ofTasks].slice(0, MOST_LISTED);
  };
}

function differences(
  own: Declaration,
  latest: Declaration,
  { calendars }: Cluster,
): Disagreement[] {
  if (own === latest) return [];
  const found: Disagreement[] = [];
  const note = (kind: Disagreement['kind'], how: string): void =>
    void found.push({ kind, task: own.name, message: `It declares "${own.name}" ${how}.` });
  if (!isDeepStrictEqual(own.spec, latest.spec)) {
    const [ours, theirs] = [calendars.fromSpec(own.spec), calendars.fromSpec(latest.spec)];
    const how = `for ${ours.label}, and the schedule in force is ${theirs.label}`;
    if (ours.identity !== theirs.identity) note('schedule', how);
  }
  const methods = methodsThatDiffer(own, latest).join(', ');
  if (methods) note('settings', `with other settings than the newest replica: ${methods}`);
  if (own.code && latest.code && own.code !== latest.code) {
    note('code', 'with other code than the newest replica');
  }
  return found;
}

function methodsThatDiffer(own: Declaration, latest: Declaration): string[] {
  const rules = Object.keys(METHODS) as (keyof TaskRules)[];
  // Other replicas know the rules as JSON, in which an infinite duration is null.
  const differing = rules.filter(
    (rule) => JSON.stringify(own.rules[rule]) !== JSON.stringify(latest.rules[rule]),
  );
  const filters = own.hasFilters === latest.hasFilters ? [] : ['when() or skip()'];
  return [...new Set(differing.map((rule) => METHODS[rule])), ...filters];
}

/** An API server and its worker are meant to have different tasks, but two copies of one program are not. */
function lack({ profile }: Peer, { name }: Declaration, members: readonly Peer[]): Disagreement[] {
  const isTwin = ({ profile: { entry, role, environment } }: Peer): boolean =>
    entry === profile.entry && role === profile.role && environment === profile.environment;
  if (!members.some((other) => other.declarations.has(name) && isTwin(other))) return [];
  const message = `It lacks "${name}", which other replicas of ${profile.entry} declare.`;
  return [{ kind: 'missing', task: name, message }];
}

function standingBack({ profile, declarations }: Peer, members: readonly Peer[]): Disagreement[] {
  const names = [...declarations.keys()].filter((task) => standsBack(profile, members, { task }));
  if (names.length === 0) return [];
  const message =
    `Its environment is "${profile.environment}", so it leaves ${names.length} of its tasks to ` +
    `production, which has the same default namespace.`;
  return [{ kind: 'environment', task: null, message }];
}
