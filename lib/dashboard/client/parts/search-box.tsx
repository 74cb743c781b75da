import { useEffect, useRef } from 'preact/hooks';
import { currentRoute, href, type Route } from '../route.js';
import { Icon } from './icon.js';

const TYPING_PAUSE_MS = 150;

interface Props {
  readonly label: string;
  readonly search: string | undefined;
  /** What else changes in the route along with the search. */
  readonly clears?: Partial<Route>;
}

/** Writes its text into the route once typing pauses. The `/` key leads to it. */
export function SearchBox({ label, search = '', clears }: Props) {
  const input = useRef<HTMLInputElement>(null);
  const timer = useRef(0);

  // While the reader types, the box is ahead of the route, and the route of the search that is shown.
  useEffect(() => {
    if (timer.current === 0) input.current!.value = currentRoute().search ?? '';
  }, [search]);

  useEffect(() => {
    const focusOnSlash = (event: KeyboardEvent) => {
      if (event.key !== '/' || event.target === input.current) return;
      event.preventDefault();
      input.current!.select();
    };
    addEventListener('keydown', focusOnSlash);
    return () => {
      removeEventListener('keydown', focusOnSlash);
      clearTimeout(timer.current);
    };
  }, []);

  const searchSoon = () => {
    clearTimeout(timer.current);
    timer.current = window.setTimeout(() => {
      timer.current = 0;
      const fromTheTop = { ...currentRoute(), ...clears, page: undefined, after: undefined };
      location.replace(href({ ...fromTheTop, search: input.current!.value }));
    }, TYPING_PAUSE_MS);
  };

  return (
    <label class="search">
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label={label}
        aria-keyshortcuts="/"
        placeholder={label}
        maxLength={200}
        spellcheck={false}
        autocapitalize="off"
        autocorrect="off"
        onInput={searchSoon}
      />
      <kbd aria-hidden="true">/</kbd>
    </label>
  );
}
