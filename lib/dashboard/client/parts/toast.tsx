import { useEffect } from 'preact/hooks';
import { legible } from '../format.js';
import { ignoreRepeatsOf } from '../repeats.js';
import { Icon } from './icon.js';

/** An action as it went to the server. */
export interface Sent {
  readonly query: string;
  readonly key: string;
}

/** What came of an action. */
export interface Notice {
  readonly tone: 'good' | 'bad' | 'warn';
  readonly message: string;
  /** The request, if no answer to it came. */
  readonly unanswered?: Sent;
}

const SHOWN_MS = { good: 6000, bad: 15_000 };

interface Props {
  readonly notice: Notice;
  onRetry(query: string, key: string): unknown;
  onDismiss(): void;
}

export function Toast({ notice, onRetry, onDismiss }: Props) {
  const { tone, message, unanswered } = notice;

  // An open question stays until the reader has dealt with it.
  useEffect(() => {
    if (tone === 'warn') return;
    const timer = setTimeout(onDismiss, SHOWN_MS[tone]);
    return () => clearTimeout(timer);
  }, [notice]);

  // Both buttons remove the toast, and uncover whatever lies beneath it.
  const once = (act: () => unknown) => (event: MouseEvent) => {
    ignoreRepeatsOf(event);
    act();
  };

  return (
    <div class={`toast ${tone}`}>
      <Icon name={tone === 'good' ? 'check' : 'alert'} />
      <p>{legible(message.replace(/\s*\n\s*/g, ' '))}</p>
      {unanswered && (
        <button type="button" onClick={once(() => onRetry(unanswered.query, unanswered.key))}>
          Try again
        </button>
      )}
      <button type="button" class="icon-only" aria-label="Dismiss" onClick={once(onDismiss)}>
        <Icon name="cross" />
      </button>
    </div>
  );
}
