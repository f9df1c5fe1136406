/** One-click cures for common findings. Each is one edit, which can be undone. */

import { is } from "bpmn-js/lib/util/ModelUtil";
import { checked, project } from "../state";
import type { Finding } from "../types";
import { append, flowsFrom, insert, putBelow, shapesOf } from "./drawing";
import { bpmn, type Element, labelOf } from "./editor";
import { entries, entryFor } from "./entries";
import { flowsOf } from "./markings";
import { declare, setNamedRow } from "./rows";

export interface Cure {
  label: string;
  apply(): void | Promise<void>;
}

const MOST_CHOICES = 4;

export function curesFor(finding: Finding): Cure[] {
  // A step of a called diagram is mended in that diagram.
  const element = finding.element?.includes("/") ? undefined : bpmn.find(finding.element);
  if (finding.rule === "unhandled-failure") return [failureNet];
  if (finding.rule === "missing-mark" && !hasMark("failed")) return [failureNet];
  if (!element) return [];
  switch (finding.rule) {
    case "unmarked-path":
      return element.businessObject.eventDefinitions?.some(isError) ? [failureNet] : marksAt(element, finding);
    case "double-mark":
      return [{ label: "Remove this mark", apply: () => bpmn.get("modeling").removeElements([element]) }];
    case "no-default-flow":
      return defaults(element);
    case "stuck-path":
      return finding.run.at(-1)?.action === "stalls" ? defaults(element) : [];
    case "undeclared-variable":
      return declaration(finding);
    case "repeated-effect":
      return checked.value?.steps[element.id]?.declaresEffect ? effects(element) : [];
    case "unbound-queue":
    case "unknown-queue":
      return queues(element);
    default:
      return [];
  }
}

const isError = (definition: Untyped) => is(definition, "bpmn:ErrorEventDefinition");
const hasMark = (mark: string) => Object.values(checked.value?.steps ?? {}).some((step) => step.mark === mark);

const failureNet: Cure = {
  label: "Add the failure net",
  async apply() {
    putBelow(await shapesOf(entryFor("failure_net")));
    bpmn.fit();
  },
};

/** Before an end, on the flow by which the run came. After any other node, with an end of its own. */
function marksAt(element: Element, finding: Finding): Cure[] {
  const taken = flowsOf([...finding.run, { element: element.id, flows: [] }]);
  const incoming = element.incoming;
  const flow = incoming.findLast((each) => taken.includes(each.id)) ?? incoming[0];
  const isEnd = is(element, "bpmn:EndEvent");
  if (isEnd ? !flow : flowsFrom(element).length) return [];
  return entries()
    .filter((entry) => entry.mark)
    .map((entry) => ({
      label: `Add ${entry.label}`,
      async apply() {
        const [[mark], [end]] = await Promise.all([shapesOf(entry), shapesOf(entryFor("end"))]);
        bpmn.together(() => {
          if (isEnd && flow) return insert(flow, mark);
          append(element, mark);
          append(mark, end);
        });
        bpmn.select(mark);
      },
    }));
}

export function makeDefault(flow: Element): void {
  bpmn.together(() => {
    bpmn.set(flow, { conditionExpression: undefined });
    bpmn.set(flow.source, { default: flow.businessObject });
  });
}

function defaults(element: Element): Cure[] {
  return flowsFrom(element)
    .slice(0, MOST_CHOICES)
    .map((flow) => ({
      label: `Otherwise go to '${labelOf(flow.target)}'`,
      apply: () => makeDefault(flow),
    }));
}

function declaration(finding: Finding): Cure[] {
  const name = finding.message.match(/the variable '([^']+)', which is not declared/)?.[1];
  return name ? [{ label: `Declare ${name}`, apply: () => declare(name) }] : [];
}

function effects(element: Element): Cure[] {
  return [
    { label: "Run it once", apply: () => setNamedRow(element, "context", ["effect"], "once") },
    { label: "It may run again", apply: () => setNamedRow(element, "context", ["effect"], "idempotent") },
  ];
}

function queues(element: Element): Cure[] {
  return Object.keys(project.value?.queues ?? {})
    .slice(0, MOST_CHOICES)
    .map((queue) => ({
      label: `Use ${queue}`,
      apply: () => setNamedRow(element, "context", ["name", "queueName", "queue"], queueValue(queue)),
    }));
}

/** Written as it is, a name that starts with = would be run as an expression. */
export const queueValue = (name: string) => (name.startsWith("=") ? `=${JSON.stringify(name)}` : name);
