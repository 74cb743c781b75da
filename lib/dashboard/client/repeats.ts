// A press of a button changes what lies under the pointer: a dialog opens or closes, a row moves up,
// "Pause" becomes "Resume". The rest of a double click or of a held key must not reach any of that.

/** The usual limit of a double click. */
export const DOUBLE_CLICK_MS = 500;
/** A finger does not land twice on the same point. */
const NEARBY_PX = 30;

let latest: MouseEvent | undefined;

/** Keeps the rest of this gesture from the whole page. */
export function ignoreRepeatsOf(press: MouseEvent): void {
  latest = press;
}

export function watchForRepeats(): void {
  addEventListener('mousedown', onPointer, { capture: true });
  addEventListener('click', onPointer, { capture: true });
  addEventListener('keydown', onKey, { capture: true });
}

function onPointer(event: MouseEvent): void {
  // A click that comes from the keyboard has no count.
  if (!latest || event.detail === 0) return;
  const distance = Math.hypot(event.clientX - latest.clientX, event.clientY - latest.clientY);
  const isSoon = event.detail > 1 || event.timeStamp - latest.timeStamp < DOUBLE_CLICK_MS;
  if (isSoon && distance < NEARBY_PX) swallow(event);
  else latest = undefined;
}

function onKey(event: KeyboardEvent): void {
  if (!event.repeat) latest = undefined;
  else if (latest && event.key === 'Enter') swallow(event);
}

function swallow(event: Event): void {
  event.preventDefault();
  event.stopPropagation();
}
