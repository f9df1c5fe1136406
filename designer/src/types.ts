/** The JSON that the server sends. */

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };
export type Role = "performer" | "dispatcher";

export interface TemplateField {
  name: string;
  place: "context" | "input" | "body";
  type: string;
  description: string;
  required: boolean;
  aliases: string[];
  choices: string[];
}

export interface PaletteEntry {
  key: string;
  label: string;
  group: string;
  description: string;
  element: string;
  xml: string;
  keywords: string[];
  fields: TemplateField[];
  type?: string;
  binding?: "queue" | "process" | "none";
  mark?: string;
}

export interface Project {
  name: string;
  root: string;
  files: { path: string; exists: boolean; role: Role | null; use: string | null }[];
  /** The type of each field of each queue's schema. */
  queues: Record<string, Record<string, string>>;
  /** The processes and decisions that a step may call, each with its file. */
  callable: Record<string, string>;
  palette: PaletteEntry[];
  starters: { role: Role; variants: Record<string, string>; xml: string }[];
}

export interface Stored {
  text: string;
  version: string;
}

/** The server saves the differences between `baseline` and `edited`, made in `original`. */
export interface Draft {
  path: string;
  version: string | null;
  original: string;
  baseline: string;
  edited: string;
}

export interface RunStep {
  element: string;
  action: string;
  text: string;
  flows: string[];
}

export interface Finding {
  element: string | null;
  rule: string;
  severity: "error" | "warning";
  message: string;
  run: RunStep[];
  test: string;
}

export interface Step {
  behaviour: string;
  mark: string | null;
  declaresEffect: boolean;
  source: string | null;
  handler: { file: string; line: number; code: string; once: boolean; idempotent: boolean } | null;
}

export interface Checked {
  findings: Finding[];
  role: Role | null;
  isPython: boolean;
  use: { name: string; section: string; handlers: string | null } | null;
  steps: Record<string, Step>;
  names: Record<string, string>;
}

export interface OpenTask {
  id: number;
  title: string;
  options: string[];
  inputs: JsonObject;
  fields: Record<string, string>;
  form?: { properties?: Record<string, { type?: string }> } | null;
}

export interface TrialState {
  status: "completed" | "waiting" | "faulted";
  path: string[];
  flows: string[];
  variables: JsonObject;
  mark: string | null;
  item: { output: Json; failure: { reason: string } | null } | null;
  fault: { element: string; message: string } | null;
  waits: { id: number; kind: string; element: string; description: string }[];
  tasks: OpenTask[];
  stubbed: string[];
  added: { id: number; queue: string; reference: string | null; specific_data: Json }[];
  log: { element: string | null; message: string }[];
  cutShort: string | null;
}
