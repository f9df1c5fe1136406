/** What is shown on top of the diagram: findings, a replayed run, or a trial's path and variables. */

import { effect } from "@preact/signals";
import { checked, replay, trial } from "../state";
import type { Finding, TrialState } from "../types";
import { bpmn, type Element } from "./editor";
import { rowsOf } from "./rows";

const LONGEST_VALUE = 28;

let marked: [Element, string][] = [];

export function showMarkings(): void {
  effect(() => {
    const [findings, replayed, tried] = [checked.value?.findings ?? [], replay.value, trial.value];
    for (const [element, marker] of marked)
      if (bpmn.find(element.id) === element) bpmn.get("canvas").removeMarker(element, marker);
    marked = [];
    bpmn.get("overlays").remove({ type: "marking" });
    bpmn.container.classList.toggle("shows-run", Boolean(tried || replayed?.finding.run.length));
    for (const [id, step] of Object.entries(checked.value?.steps ?? {})) {
      if (step.mark && !id.includes("/")) mark(id, `mark-${step.mark}`);
    }
    if (tried) showTrial(tried);
    else showFindings(findings);
    if (replayed) showReplay(replayed.finding, replayed.index);
  });
}

export function choose(finding: Finding): void {
  trial.value = null;
  replay.value = { finding, index: 0 };
  bpmn.select(bpmn.find(finding.element));
}

/** The flows that these steps took. A step names its flows only if it had a choice to make. */
export function flowsOf(steps: { element: string; flows: string[] }[]): string[] {
  return steps.flatMap((step, index) => {
    const later = steps.slice(index + 1).flatMap((each) => withHost(each.element));
    const outgoing = bpmn.find(step.element)?.outgoing ?? [];
    const onward = outgoing.filter((flow) => later.includes(flow.target.id)).map((flow) => flow.id);
    return step.flows.length ? step.flows : onward;
  });
}

/** A step that a boundary event interrupts was reached too, though the run tells only of the event. */
const withHost = (id: string): string[] => [id, bpmn.find(id)?.host?.id ?? id];

function showFindings(findings: Finding[]): void {
  const errorsFirst = findings.toSorted((one, other) => one.severity.localeCompare(other.severity));
  for (const id of new Set(findings.map((each) => each.element))) {
    const own = errorsFirst.filter((each) => each.element === id);
    if (!own[0]) continue;
    const worst = own[0];
    const badge = document.createElement("button");
    Object.assign(badge, { className: `badge ${worst.severity}`, textContent: own.length > 1 ? own.length : "!" });
    Object.assign(badge, { title: own.map((each) => each.message).join("\n\n"), onclick: () => choose(worst) });
    badge.setAttribute("aria-label", `${worst.severity}: ${worst.rule}`);
    overlay(id, badge, { top: -14, left: -12 });
  }
}

function showReplay(finding: Finding, index: number): void {
  const steps = finding.run.slice(0, index + 1);
  for (const id of [...steps.flatMap((step) => withHost(step.element)), ...flowsOf(steps)]) mark(id, "passed");
  for (const step of steps) if (step.action === "throws") mark(step.element, "failed");
  mark(steps.at(-1)?.element ?? null, "current");
  if (index >= finding.run.length - 1) mark(finding.element, "failed");
}

function showTrial(state: TrialState): void {
  for (const id of new Set([...state.path, ...state.flows])) mark(id, "passed");
  for (const wait of state.waits) mark(wait.element, "current");
  mark(state.fault?.element ?? null, "failed");
  for (const id of new Set(state.path)) {
    const element = bpmn.find(id);
    const names = element?.id === id ? rowsOf(element, "output").map((row) => row.attributes.var ?? "") : [];
    const lines = names
      .filter((name) => state.variables[name] != null)
      .map((name) => {
        const value = JSON.stringify(state.variables[name]);
        return `${name} = ${value.length > LONGEST_VALUE ? `${value.slice(0, LONGEST_VALUE)}…` : value}`;
      });
    const note = Object.assign(document.createElement("div"), { className: "values", textContent: lines.join("\n") });
    if (lines.length) overlay(id, note, { top: -6, left: 0 });
  }
}

function mark(id: string | null, marker: string): void {
  const element = bpmn.find(id);
  if (!element?.parent) return;
  for (const each of [element, ...element.labels]) {
    bpmn.get("canvas").addMarker(each, marker);
    marked.push([each, marker]);
  }
}

function overlay(id: string | null, html: HTMLElement, position: object): void {
  const element = bpmn.find(id);
  if (element?.parent) bpmn.get("overlays").add(element, "marking", { position, html, scale: { min: 0.85 } });
}
