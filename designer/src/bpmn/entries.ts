/** The palette: the server's entries, and the elements of plain BPMN. */

import { project } from "../state";
import type { PaletteEntry } from "../types";

const ORDER = ["Steps", "Marks", "Queues", "Events", "Flow", "Other processes"];
const TIMER = "<bpmn:timerEventDefinition><bpmn:timeDuration>PT1H</bpmn:timeDuration></bpmn:timerEventDefinition>";
const ERROR = "<bpmn:errorEventDefinition />";

function plain(group: string, label: string, element: string, description: string, content = ""): PaletteEntry {
  const key = label.toLowerCase().replaceAll(" ", "_");
  const xml = `<bpmn:${element} id="{id}">${content}</bpmn:${element}>`;
  return { key, label, group, description, element, xml, keywords: [], fields: [] };
}

const PLAIN = [
  plain("Flow", "Choice", "exclusiveGateway", "Takes the first flow whose condition is true."),
  plain("Flow", "Parallel", "parallelGateway", "Takes every flow, or waits for all of them."),
  plain(
    "Flow",
    "Subprocess",
    "subProcess",
    "Holds steps that loop, retry or fail together.",
    '<bpmn:startEvent id="start" />',
  ),
  plain("Flow", "Start", "startEvent", "Where a run begins."),
  plain("Flow", "End", "endEvent", "Where a path ends."),
  plain("Events", "Time limit", "boundaryEvent", "A timer on a step.", TIMER),
  plain("Events", "On error", "boundaryEvent", "Catches the failure of a step.", ERROR),
  plain("Events", "Wait", "intermediateCatchEvent", "Waits for a time.", TIMER),
];

export function entries(): PaletteEntry[] {
  const rank = (entry: PaletteEntry) => ORDER.indexOf(entry.group);
  return [...(project.value?.palette ?? []), ...PLAIN].sort((one, other) => rank(one) - rank(other));
}

export function entryFor(key: string): PaletteEntry {
  const found = entries().find((entry) => entry.key === key);
  if (!found) throw new Error(`The palette has no '${key}'.`);
  return found;
}

const ICONS: Record<string, string> = {
  businessRuleTask: "business-rule-task",
  callActivity: "call-activity",
  endEvent: "end-event-none",
  exclusiveGateway: "gateway-xor",
  parallelGateway: "gateway-parallel",
  receiveTask: "receive-task",
  scriptTask: "script-task",
  sendTask: "send-task",
  serviceTask: "service-task",
  startEvent: "start-event-none",
  subProcess: "subprocess-expanded",
  userTask: "user-task",
};

/** A class of bpmn-js's icon font. */
export function iconOf({ element, xml }: PaletteEntry): string {
  const trigger = xml.match(/(timer|error|message|signal)EventDefinition/)?.[1];
  const event = `intermediate-event-${element.includes("Throw") ? "throw" : "catch"}-${trigger}`;
  const icon = xml.includes("triggeredByEvent") ? "event-subprocess-expanded" : ICONS[element];
  return `bpmn-icon-${icon ?? (trigger ? event : "task")}`;
}
