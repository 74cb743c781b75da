// What the lists of tasks and of stored schedules have in common.
import type { Paging } from '../../api-types.js';
import { count, legible } from '../format.js';
import { href, type Route } from '../route.js';
import { Icon } from './icon.js';

/** A long name wraps, since ids may differ anywhere. */
export function NameLink({ name, to }: { name: string; to: Route }) {
  return (
    <a class="lines name" href={href(to)}>
      {legible(name)}
    </a>
  );
}

export function TaskLink({ name }: { name: string }) {
  return <NameLink name={name} to={{ view: 'task', task: name }} />;
}

export function HeadRow({ columns, hasActions }: { columns: string[]; hasActions?: boolean }) {
  return (
    <thead>
      <tr>
        {columns.map((column) => (
          <th>{column}</th>
        ))}
        {hasActions && (
          <th>
            <span class="unseen">Actions</span>
          </th>
        )}
      </tr>
    </thead>
  );
}

export interface Filter {
  readonly label: string;
  readonly to: Route;
  readonly tally: string;
  /** The colour of its tally, if that calls for attention. */
  readonly tone?: string | false | undefined;
}

export function Filters({ filters, route }: { filters: Filter[]; route: Route }) {
  return (
    <nav class="filters" aria-label="Filter by state">
      {filters.map(({ label, to, tally, tone }) => (
        <a
          href={href({ ...to, page: undefined, after: undefined })}
          aria-current={to.filter === route.filter}
        >
          {label} <b class={tone || undefined}>{tally}</b>
        </a>
      ))}
    </nav>
  );
}

export function Pager({ route, page, pageSize, matches }: Paging & { route: Route }) {
  const pages = Math.ceil(matches / pageSize);
  const at = (to: number) => (to >= 1 && to <= pages ? { ...route, page: String(to) } : undefined);
  const [first, last] = [(page - 1) * pageSize + 1, Math.min(page * pageSize, matches)];
  return (
    <nav class="pager" aria-label="Pages">
      <span aria-live="polite">{`${count(first)}–${count(last)} of ${count(matches)}`}</span>
      {pages > 1 && <Step to={at(page - 1)} label="Previous page" icon="back" />}
      {pages > 1 && <Step to={at(page + 1)} label="Next page" icon="forward" />}
    </nav>
  );
}

interface StepProps {
  /** Nothing if there is no such page. */
  readonly to: Route | undefined;
  readonly label: string;
  readonly icon: 'first' | 'back' | 'forward';
}

export function Step({ to, label, icon }: StepProps) {
  return (
    <button
      type="button"
      class="icon-only"
      title={label}
      aria-label={label}
      aria-disabled={!to}
      onClick={() => to && location.assign(href(to))}
    >
      <Icon name={icon} />
    </button>
  );
}
