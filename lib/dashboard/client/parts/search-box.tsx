import { useEffect, useRef } from 'preact/hooks';
import { currentRoute, href } from '../route.js';
import { Icon } from './icon.js';

const TYPING_PAUSE_MS = 150;

/** Writes its text into the route once typing pauses. The `/` key leads to it. */
export function SearchBox({ search = '' }: { search?: string | undefined }) {
  const input = useRef<HTMLInputElement>(null);
  const timer = useRef(0);

  // While the reader types, the box is ahead of the route.
  useEffect(() => {
    if (document.activeElement !== input.current) input.current!.value = search;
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
      location.replace(href({ ...currentRoute(), search: input.current!.value, page: undefined }));
    }, TYPING_PAUSE_MS);
  };

  return (
    <label class="search">
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label="Search tasks"
        aria-keyshortcuts="/"
        placeholder="Search tasks"
        maxLength={200}
        spellcheck={false}
        onInput={searchSoon}
      />
      <kbd aria-hidden="true">/</kbd>
    </label>
  );
}
