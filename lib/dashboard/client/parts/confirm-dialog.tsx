import { useLayoutEffect, useRef } from 'preact/hooks';
import { ignoreRepeatsOf } from '../repeats.js';

export interface Question {
  readonly title: string;
  readonly detail: string;
  /** The label of the button that says yes. */
  readonly yes: string;
  readonly isDangerous?: boolean;
}

/** A modal question. Cancel has the focus, so that a stray Enter does no harm. */
export function ConfirmDialog(props: { question: Question; onAnswer(isYes: boolean): void }) {
  const { title, detail, yes, isDangerous } = props.question;
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current!.showModal(), []);
  const answer = (value: 'yes' | 'no') => (event: MouseEvent) => {
    ignoreRepeatsOf(event);
    dialog.current!.close(value);
  };
  return (
    <dialog
      ref={dialog}
      aria-labelledby="question"
      aria-describedby="consequence"
      onClose={() => props.onAnswer(dialog.current!.returnValue === 'yes')}
    >
      <h2 id="question">{title}</h2>
      <p id="consequence">{detail}</p>
      <div class="buttons">
        <button type="button" onClick={answer('no')}>
          Cancel
        </button>
        <button type="button" class={isDangerous ? 'danger' : 'primary'} onClick={answer('yes')}>
          {yes}
        </button>
      </div>
    </dialog>
  );
}
