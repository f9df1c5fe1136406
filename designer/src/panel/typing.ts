/** Text that has been typed and is not in the diagram yet. */

const PAUSE_MS = 300;

let pending: (() => void) | null = null;
let timer = 0;

/** `commit` runs when the typing pauses, or with `untilLeft` only when the field is left. */
export function typed(commit: () => void, untilLeft: boolean): void {
  clearTimeout(timer);
  pending = commit;
  if (!untilLeft) timer = setTimeout(commitTyping, PAUSE_MS);
}

export function commitTyping(): void {
  const commit = pending;
  clearTimeout(timer);
  pending = null;
  commit?.();
}
