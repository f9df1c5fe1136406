/** What the views share. */

import { signal } from "@preact/signals";
import { call } from "./api";
import type { Checked, Finding, Project, TrialState } from "./types";

export const project = signal<Project | null>(null);
export const checked = signal<Checked | null>(null);
/** Why the diagram could not be checked. */
export const checkProblem = signal("");
export const notice = signal("");
export const replay = signal<{ finding: Finding; index: number } | null>(null);
export const trial = signal<TrialState | null>(null);
export const tab = signal<"properties" | "try">("properties");

export async function loadProject(): Promise<void> {
  project.value = await call<Project>("project");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function report(error: unknown): void {
  notice.value = messageOf(error);
}
