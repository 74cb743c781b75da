import { type ComponentChildren, createContext } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';
import type { ActionName, Outcome } from '../api-types.js';
import { type Problem, request } from './api.js';
import { ConfirmDialog, type Question } from './parts/confirm-dialog.js';
import { Icon, type IconName } from './parts/icon.js';
import { type Notice, type Sent, Toast } from './parts/toast.js';
import { DOUBLE_CLICK_MS, ignoreRepeatsOf } from './repeats.js';
import { toQuery } from './route.js';
import { pause } from './use-live.js';

export interface Action {
  readonly action: ActionName;
  readonly task?: string;
  readonly run?: string;
  readonly handler?: string;
  readonly queue?: string;
  readonly id?: string;
  readonly job?: string;
  readonly from?: string;
  readonly to?: string;
}

/** Resolves to whether the action is known to have worked. */
type Perform = (action: Action, question?: Question) => Promise<boolean>;

const Performer = createContext<Perform>(undefined!);

export function usePerform(): Perform {
  return useContext(Performer);
}

interface Props {
  /** What is said or asked on one screen does not follow the reader to the next. */
  readonly screen: string;
  readonly children: ComponentChildren;
  onDone(): void;
}

/** Lets the buttons within it act: it asks first where need be, and announces the outcome. */
export function Actions({ screen, onDone, children }: Props) {
  const [asking, setAsking] = useState<{ question: Question; answer(isYes: boolean): void }>();
  const [notice, setNotice] = useState<Notice>();

  useEffect(() => {
    setNotice(undefined);
    asking?.answer(false);
  }, [screen]);

  const confirm = (question: Question) =>
    new Promise<boolean>((answer) => setAsking({ question, answer })).finally(() =>
      setAsking(undefined),
    );

  /** The server performs a query once for each key, so a lost answer can be asked for again. */
  async function send(query: string, key: string): Promise<boolean> {
    const isRetry = notice?.unanswered?.key === key;
    setNotice(undefined);
    const told = await request<Outcome>('POST', `${query}&key=${key}`).then(
      ({ ok, message }): Notice => ({ tone: ok ? 'good' : 'bad', message }),
      (problem: Problem) => noticeOf(problem, { query, key }, isRetry),
    );
    setNotice(told);
    onDone();
    return told.tone === 'good';
  }

  const perform: Perform = async (action, question) => {
    if (question && !(await confirm(question))) return false;
    const query = toQuery(action);
    const key = notice?.unanswered?.query === query ? notice.unanswered.key : newKey();
    const [hasWorked] = await Promise.all([send(query, key), pause(DOUBLE_CLICK_MS)]);
    return hasWorked;
  };

  return (
    <Performer.Provider value={perform}>
      {children}
      {asking && <ConfirmDialog question={asking.question} onAnswer={asking.answer} />}
      <div class="toasts" role="status">
        {notice && <Toast notice={notice} onRetry={send} onDismiss={() => setNotice(undefined)} />}
      </div>
    </Performer.Provider>
  );
}

/** A second try that fails tells nothing of the first, so the doubt stays. */
function noticeOf({ kind, message }: Problem, sent: Sent, isRetry: boolean): Notice {
  const reason = kind === 'refused' ? 'Access was refused, and this changed nothing.' : message;
  if (kind !== 'unanswered' && !isRetry) return { tone: 'bad', message: reason };
  const isRun = new URLSearchParams(sent.query).get('action')!.startsWith('run');
  const lead = kind === 'unanswered' ? 'No answer came' : `${reason} The first try got no answer`;
  const doubt = `${lead}, so it may have ${isRun ? 'started' : 'taken effect'}.`;
  return { tone: 'warn', message: `${doubt} Trying again will not do it twice.`, unanswered: sent };
}

/** Over plain HTTP there is no `crypto.randomUUID()`. */
function newKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join('-');
}

interface Face {
  readonly label: string;
  /** What it acts on, for a screen reader. */
  readonly subject?: string | undefined;
  readonly icon?: IconName | undefined;
  readonly look?: 'icon-only' | 'small' | 'primary' | undefined;
}

export function ActionButton(props: Action & Face & { readonly question?: Question | undefined }) {
  const { label, subject = props.task, icon, look, question, ...action } = props;
  const perform = usePerform();
  return <WorkButton {...{ label, subject, icon, look }} work={() => perform(action, question)} />;
}

/** Does `work` once for each gesture. Until that ends it is disabled, and keeps its words. */
export function WorkButton(props: Face & { type?: 'submit'; work(): Promise<unknown> }) {
  const [pressed, setPressed] = useState<Face>();
  const { label, subject, icon, look } = pressed ?? props;
  const press = (event: MouseEvent) => {
    event.preventDefault();
    ignoreRepeatsOf(event);
    if (pressed) return;
    setPressed(props);
    void props.work().finally(() => setPressed(undefined));
  };
  // The `disabled` attribute would drop the keyboard's focus.
  return (
    <button
      type={props.type ?? 'button'}
      class={look}
      title={look === 'icon-only' ? label : undefined}
      aria-label={subject && `${label}: ${subject}`}
      aria-disabled={pressed !== undefined}
      onClick={press}
    >
      {icon && <Icon name={icon} />}
      {look !== 'icon-only' && label}
    </button>
  );
}
