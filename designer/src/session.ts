/** The open file: loading it, keeping its unsaved edits, checking and saving it. */

import { batch, signal } from "@preact/signals";
import { call, query, Refusal } from "./api";
import { bpmn } from "./bpmn/editor";
import { dmn } from "./dmn";
import { commitTyping } from "./panel/typing";
import { checked, checkProblem, loadProject, messageOf, notice, project, replay, report, trial } from "./state";
import type { Checked, Draft, Stored } from "./types";

const CHECK_DELAY_MS = 120;

export const draft = signal<Draft | null>(null);
export const changedOnDisk = signal(false);
export const isChecking = signal(false);

export const isDecision = (path: string) => path.toLowerCase().endsWith(".dmn");
export const isUnsaved = (each: Draft) => each.edited !== each.baseline;
export const hasKeptEdits = (path: string) => localStorage.getItem(keyOf(path)) !== null;

const editorOf = (path: string) => (isDecision(path) ? dmn : bpmn);
const keyOf = (path: string) => `draft:${project.value?.root}:${path}`;

let turn: Promise<unknown> = Promise.resolve();
let checkTimer = 0;
let isCheckUnderWay = false;

/** Opening, saving and looking at the disk each depend on the version that the one before has left. */
function inTurn(work: () => Promise<void>): Promise<void> {
  const done = turn.then(work).catch(report);
  turn = done;
  return done;
}

export function open(path: string): Promise<void> {
  return inTurn(async () => {
    await capture();
    await load(path);
  });
}

async function load(path: string): Promise<void> {
  const kept: Draft | null = JSON.parse(localStorage.getItem(keyOf(path)) ?? "null");
  const stored = kept ? { text: kept.original, version: kept.version } : await call<Stored>(`file${query({ path })}`);
  batch(() => {
    draft.value = checked.value = replay.value = trial.value = null;
    changedOnDisk.value = false;
    notice.value = checkProblem.value = "";
  });
  await editorOf(path).load((kept?.edited ?? stored.text).replace(/^\uFEFF/, ""));
  const baseline = await editorOf(path).xml();
  draft.value = kept ?? { path, version: stored.version, original: stored.text, baseline, edited: baseline };
  history.replaceState(null, "", query({ file: path }));
  document.title = `${path} · Designer`;
  void check();
}

/** The draft with every edit so far, typing included. */
export async function capture(): Promise<Draft | null> {
  commitTyping();
  const path = draft.value?.path;
  if (path === undefined) return null;
  const edited = await editorOf(path).xml();
  if (draft.value?.path === path && edited !== draft.value.edited) keep({ ...draft.value, edited });
  return draft.value;
}

function keep(next: Draft): void {
  draft.value = next;
  localStorage.removeItem(keyOf(next.path));
  try {
    if (isUnsaved(next)) localStorage.setItem(keyOf(next.path), JSON.stringify(next));
  } catch {
    notice.value = "This browser has no room to keep your unsaved edits. Save before you reload or open another file.";
  }
}

export function edited(): void {
  batch(() => {
    replay.value = trial.value = null;
    isChecking.value = true;
  });
  clearTimeout(checkTimer);
  checkTimer = setTimeout(check, CHECK_DELAY_MS);
}

/** One check at a time. If the diagram changes meanwhile, its answer is dropped and it runs again. */
export async function check(): Promise<void> {
  const path = draft.value?.path;
  const text = path === undefined ? "" : await editorOf(path).xml();
  if (!draft.value || draft.value.path !== path) return;
  if (text !== draft.value.edited) keep({ ...draft.value, edited: text });
  if (isCheckUnderWay || isDecision(path)) return;
  isCheckUnderWay = isChecking.value = true;
  const sent = draft.value;
  const result = await call<Checked>("check", sent).catch(messageOf);
  isCheckUnderWay = false;
  if (draft.value?.edited !== sent.edited || draft.value.path !== path) return check();
  batch(() => {
    isChecking.value = false;
    checkProblem.value = typeof result === "string" ? result : "";
    if (typeof result !== "string") checked.value = result;
  });
}

export function save(): Promise<void> {
  return inTurn(async () => {
    const sent = await capture();
    if (!sent) return;
    try {
      const stored = await call<Stored>("file", sent);
      const latest = draft.value?.edited ?? sent.edited;
      notice.value = "";
      keep({ path: sent.path, version: stored.version, original: stored.text, baseline: sent.edited, edited: latest });
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 409)) throw error;
      changedOnDisk.value = true;
    }
  });
}

export function download(): Promise<void> {
  return inTurn(async () => {
    const sent = await capture();
    if (!sent) return;
    const { base64 } = await call<{ base64: string }>("download", sent);
    const link = { href: `data:application/octet-stream;base64,${base64}`, download: sent.path.replace(/^.*\//, "") };
    Object.assign(document.createElement("a"), link).click();
  });
}

export function discard(): Promise<void> {
  return inTurn(async () => {
    const path = draft.value?.path;
    if (path === undefined) return;
    localStorage.removeItem(keyOf(path));
    await load(path);
  });
}

export async function create(path: string, text: string): Promise<void> {
  await call("file", { path, version: null, original: text, baseline: text, edited: text });
  localStorage.removeItem(keyOf(path));
  await loadProject();
  await open(path);
}

/** For when the user comes back from an editor, where the file, its handlers or its settings may have changed. */
export function lookAtDisk(): Promise<void> {
  return inTurn(async () => {
    await loadProject();
    const current = await capture();
    if (!current) return;
    const { version } = await call<{ version: string | null }>(`version${query({ path: current.path })}`);
    if (version !== current.version && version !== null && !isUnsaved(current)) return load(current.path);
    changedOnDisk.value = version !== current.version;
    void check();
  });
}
