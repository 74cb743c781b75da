import { type ComponentChildren, createContext } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';
import type { ActionName, Outcome } from '../api-types.js';
import { request } from './api.js';
import { ConfirmDialog, type Question } from './parts/confirm-dialog.js';
import { Icon, type IconName } from './parts/icon.js';
import { toQuery } from './route.js';

const GOOD_NEWS_MS = 6000;

export interface Action {
  readonly action: ActionName;
  readonly task?: string;
  readonly run?: string;
}

type Perform = (action: Action, question?: Question) => Promise<void>;

const Performer = createContext<Perform>(undefined!);

/** Lets the buttons within it act: it asks first where need be, and announces the outcome. */
export function Actions(props: { onDone(): void; children: ComponentChildren }) {
  const [asking, setAsking] = useState<{ question: Question; answer(isYes: boolean): void }>();
  const [outcome, setOutcome] = useState<Outcome>();

  useEffect(() => {
    if (!outcome?.ok) return;
    const timer = setTimeout(() => setOutcome(undefined), GOOD_NEWS_MS);
    return () => clearTimeout(timer);
  }, [outcome]);

  const confirm = (question: Question) =>
    new Promise<boolean>((answer) => setAsking({ question, answer })).finally(() =>
      setAsking(undefined),
    );

  const perform: Perform = async (action, question) => {
    if (question && !(await confirm(question))) return;
    const failure = ({ message }: Error) => ({ ok: false, message });
    setOutcome(await request<Outcome>('POST', toQuery(action)).catch(failure));
    props.onDone();
  };

  return (
    <Performer.Provider value={perform}>
      {props.children}
      {asking && <ConfirmDialog question={asking.question} onAnswer={asking.answer} />}
      <div class="toasts" role="status">
        {outcome && <Toast outcome={outcome} onDismiss={() => setOutcome(undefined)} />}
      </div>
    </Performer.Provider>
  );
}

interface ButtonProps extends Action {
  readonly label: string;
  readonly icon?: IconName | undefined;
  readonly question?: Question | undefined;
  readonly look?: 'icon-only' | 'small' | 'primary' | undefined;
}

export function ActionButton({ label, icon, question, look, ...action }: ButtonProps) {
  const perform = useContext(Performer);
  const [isBusy, setBusy] = useState(false);
  const press = () => {
    if (isBusy) return;
    setBusy(true);
    void perform(action, question).finally(() => setBusy(false));
  };
  // A disabled button would drop the keyboard's focus.
  return (
    <button
      type="button"
      class={look}
      title={look === 'icon-only' ? label : undefined}
      aria-label={action.task && `${label}: ${action.task}`}
      aria-disabled={isBusy}
      onClick={press}
    >
      {icon && <Icon name={icon} />}
      {look !== 'icon-only' && label}
    </button>
  );
}

function Toast({ outcome, onDismiss }: { outcome: Outcome; onDismiss(): void }) {
  return (
    <div class={`toast ${outcome.ok ? 'good' : 'bad'}`}>
      <Icon name={outcome.ok ? 'check' : 'alert'} />
      <p>{outcome.message}</p>
      <button type="button" class="icon-only" aria-label="Dismiss" onClick={onDismiss}>
        <Icon name="cross" />
      </button>
    </div>
  );
}
