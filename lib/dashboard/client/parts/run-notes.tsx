import type { ComponentChildren } from 'preact';
import type { HistoryRow } from '../../api-types.js';
import { asJson, plural } from '../format.js';

type Failure = NonNullable<HistoryRow['failure']>;
type Thrown = Pick<Failure, 'name' | 'message' | 'code' | 'stack'>;

/** The long texts of a row of the history. */
export function RunTexts({ row }: { row: HistoryRow }) {
  const { error, failure, output, checkpoint } = row;
  const thrown = failure ? [failure, ...(failure.causes ?? [])] : [];
  return (
    <>
      {error && <pre class="error">{summaryOf(error, failure)}</pre>}
      {thrown.some(({ stack }) => stack) && (
        <Folded title="Stack" hint={failure!.stack?.trim().split('\n', 1)[0]}>
          {thrown.map(withStack).join('\nCaused by ')}
        </Folded>
      )}
      {failure?.stderr && (
        <Folded title="Standard error" hint={lastLine(failure.stderr)}>
          {failure.stderr}
        </Folded>
      )}
      {output && (
        <Folded title="Output" hint={lastLine(output)}>
          {output}
        </Folded>
      )}
      {checkpoint !== undefined && (
        <Folded title="Checkpoint" hint={asJson(checkpoint, 0)}>
          {asJson(checkpoint)}
        </Folded>
      )}
    </>
  );
}

function Folded(props: { title: string; hint: string | undefined; children: ComponentChildren }) {
  return (
    <details>
      <summary class="line">
        {props.title} <code>{props.hint}</code>
      </summary>
      <pre tabIndex={0}>{props.children}</pre>
    </details>
  );
}

/** The causes are in plain sight, since "fetch failed" alone tells nothing. */
function summaryOf(error: string, failure: Failure | undefined): string {
  if (!failure) return error;
  const thrown = [{ ...failure, message: error }, ...(failure.causes ?? [])];
  const rest = failure.causesLeftOut
    ? `\n… and ${plural(failure.causesLeftOut, 'more cause')}`
    : '';
  return thrown.map(headline).join('\nCaused by ') + rest;
}

function headline({ name, message, code }: Thrown): string {
  return `${name}${code && !message.includes(code) ? ` [${code}]` : ''}: ${message}`;
}

function withStack(thrown: Thrown): string {
  const frames = thrown.stack?.split('\n').map((frame) => `    ${frame.trim()}`) ?? [];
  return [headline(thrown), ...frames].join('\n');
}

function lastLine(text: string): string | undefined {
  return text.trimEnd().split('\n').at(-1);
}
