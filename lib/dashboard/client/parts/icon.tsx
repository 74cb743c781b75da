const RING = 'M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5Z';

/** Strokes on a 16 by 16 grid. */
const PATHS = {
  alert: 'M8 2 1.5 13.5h13ZM8 6.5v3M8 11.5v.01',
  back: 'm10 3.5-4.5 4.5 4.5 4.5',
  check: `${RING}M5.25 8.25l2 2 3.5-4`,
  clock: `${RING}M8 4.75V8l2.25 1.5`,
  cross: 'm4 4 8 8M12 4l-8 8',
  failed: `${RING}m-2.25 4 4.5 4.5m0-4.5-4.5 4.5`,
  first: 'm11.5 3.5-4.5 4.5 4.5 4.5M4 3.5v9',
  forward: 'm6 3.5 4.5 4.5L6 12.5',
  missed: `${RING}M3.75 12.25l8.5-8.5`,
  pause: 'M5.5 3.5v9M10.5 3.5v9',
  ring: RING,
  running: 'M14.25 8A6.25 6.25 0 1 1 8 1.75M8 6.75a1.25 1.25 0 1 0 0 2.5 1.25 1.25 0 0 0 0-2.5Z',
  search: 'M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9ZM10.5 10.5 14 14',
  skipped: `${RING}M5.25 8h5.5`,
  unknown: `${RING}M6.25 6.5A1.75 1.75 0 1 1 8 8.25v.5M8 11.25v.01`,
  unlock: 'M3.5 7.5h9v6h-9ZM5.5 7.5V5a2.5 2.5 0 0 1 4.9-.75',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
