/** What an event waits for or throws, and which flow a token takes. */

import { is } from "bpmn-js/lib/util/ModelUtil";
import { makeDefault } from "../bpmn/cures";
import { flowsFrom } from "../bpmn/drawing";
import { bpmn, type Element, labelOf } from "../bpmn/editor";
import { Check, Choice, Field, Section } from "./inputs";

export const DURATIONS = {
  PT30S: "30 seconds",
  PT15M: "15 minutes",
  PT1H: "1 hour",
  PT8H: "8 hours",
  P1D: "1 day",
  P2D: "2 days",
  P7D: "7 days",
};

const TIMERS: Record<string, [label: string, example: string, hint: string]> = {
  timeDuration: ["After a while", "PT1H", "As in PT15M, PT8H or P2D, or =expression."],
  timeDate: ["At a time", "=vars.due", "As in 2030-01-31T09:00:00Z, or =expression."],
  timeCycle: ["Repeatedly", "R3/PT1H", "R3/PT1H is three times, an hour apart."],
};

/** For each kind of event that refers to something: its type, and the property of it which the user types. */
const REFERENCES: Record<string, [type: string, property: string, label: string]> = {
  errorRef: ["bpmn:Error", "errorCode", "Error code"],
  escalationRef: ["bpmn:Escalation", "escalationCode", "Escalation code"],
  messageRef: ["bpmn:Message", "name", "Message name"],
  signalRef: ["bpmn:Signal", "name", "Signal name"],
};

export function Trigger({ element, isTyped }: { element: Element; isTyped: boolean }) {
  const node = element.businessObject;
  const definition = is(node, "bpmn:ReceiveTask") ? node : node.eventDefinitions?.[0];
  if (!definition) return null;
  const reference = Object.keys(REFERENCES).find((name) => name in definition.$descriptor.propertiesByName);
  const flag = is(node, "bpmn:BoundaryEvent") ? "cancelActivity" : "isInterrupting";
  const mayGoOn = is(node, "bpmn:BoundaryEvent") || (is(node, "bpmn:StartEvent") && node.$parent?.triggeredByEvent);
  return (
    <>
      {is(definition, "bpmn:TimerEventDefinition") && <Timer element={element} definition={definition} />}
      {reference && !(isTyped && reference === "messageRef") && (
        <Reference element={element} definition={definition} name={reference} />
      )}
      {is(definition, "bpmn:LinkEventDefinition") && (
        <Field
          label="Link name"
          value={definition.name ?? ""}
          onChange={(name) => bpmn.set(element, { name }, definition)}
        />
      )}
      {is(definition, "bpmn:ConditionalEventDefinition") && (
        <Field
          label="Condition"
          kind="condition"
          value={definition.condition?.body ?? ""}
          onChange={(text) => bpmn.setExpression(element, definition, "condition", text)}
        />
      )}
      {mayGoOn && reference !== "errorRef" && (
        <Check
          label="Interrupts the work"
          value={node[flag]}
          onChange={(value) => bpmn.set(element, { [flag]: value })}
        />
      )}
    </>
  );
}

function Timer({ element, definition }: { element: Element; definition: Untyped }) {
  const kind = Object.keys(TIMERS).find((each) => definition[each]) ?? "timeDuration";
  const setKind = (next: string) =>
    bpmn.together(() => {
      bpmn.setExpression(element, definition, kind, "");
      bpmn.setExpression(element, definition, next, TIMERS[next]?.[1] ?? "");
    });
  const text: string = definition[kind]?.body ?? "";
  const setText = (body: string) =>
    bpmn.set(element, { [kind]: bpmn.make("bpmn:FormalExpression", definition, { body }) }, definition);
  return (
    <>
      <Choice
        label="Fires"
        value={kind}
        choices={Object.fromEntries(Object.entries(TIMERS).map(([each, [label]]) => [each, label]))}
        onChange={setKind}
      />
      <Field
        label="Time"
        kind="value"
        hint={TIMERS[kind]?.[2]}
        names={kind === "timeDuration" && !text.startsWith("=") ? DURATIONS : undefined}
        value={text}
        onChange={setText}
      />
    </>
  );
}

function Reference({ element, definition, name }: { element: Element; definition: Untyped; name: string }) {
  const [type, property, label] = REFERENCES[name] ?? ["", "", ""];
  const definitions = bpmn.definitions();
  const known: Untyped[] = definitions.rootElements.filter((each: Untyped) => is(each, type));
  const textOf = (each: Untyped): string => each?.[property] || each?.name || each?.id || "";

  function refer(text: string) {
    bpmn.together(() => {
      let target = known.find((each) => textOf(each) === text);
      if (text && !target) {
        target = bpmn.make(type, definitions, { name: text, [property]: text });
        bpmn.set(element, { rootElements: [target, ...definitions.rootElements] }, definitions);
      }
      bpmn.set(element, { [name]: target }, definition);
    });
  }

  const catchesAll = property !== "name" && is(element, "bpmn:CatchEvent");
  const names = Object.fromEntries(known.map((each) => [textOf(each), ""]));
  return (
    <Field
      label={label}
      placeholder={catchesAll ? "Any" : ""}
      names={names}
      value={textOf(definition[name])}
      untilLeft
      onChange={refer}
    />
  );
}

export function Condition({ flow, label }: { flow: Element; label: string }) {
  const source = flow.source as Element;
  if (is(source, "bpmn:ParallelGateway") || is(source, "bpmn:EventBasedGateway")) return null;
  const isDefault = source.businessObject.default === flow.businessObject;
  const setDefault = (is: boolean) => (is ? makeDefault(flow) : bpmn.set(source, { default: undefined }));
  return (
    <div class="condition">
      {isDefault ? (
        <span class="label">{label}</span>
      ) : (
        <Field
          label={label}
          kind="condition"
          placeholder="Always"
          value={flow.businessObject.conditionExpression?.body ?? ""}
          onChange={(text) => bpmn.setExpression(flow, flow.businessObject, "conditionExpression", text)}
        />
      )}
      {!is(source, "bpmn:Event") && (
        <Check label="When no other flow is taken" value={isDefault} onChange={setDefault} />
      )}
    </div>
  );
}

export function Branches({ element }: { element: Element }) {
  const position = (flow: Element) => flow.businessObject.$parent.flowElements.indexOf(flow.businessObject);
  const flows = flowsFrom(element).sort((one, other) => position(one) - position(other));
  if (flows.length < 2 || is(element, "bpmn:ParallelGateway") || is(element, "bpmn:EventBasedGateway")) return null;
  return (
    <Section title="Where it goes">
      {flows.map((flow) => (
        <Condition key={flow.id} flow={flow} label={`To ${labelOf(flow.target)}`} />
      ))}
    </Section>
  );
}
