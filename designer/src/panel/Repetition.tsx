/** Loops and retries. */

import { is } from "bpmn-js/lib/util/ModelUtil";
import { bpmn, type Element } from "../bpmn/editor";
import { add, first, make, remove, setAttribute } from "../bpmn/xml";
import { DURATIONS } from "./Events";
import { Check, Choice, Field, Section } from "./inputs";

const LOOPS = {
  "": "Once",
  sequential: "For each element, in turn",
  parallel: "For each element, in parallel",
  standard: "While a condition holds",
};
const whyNoCount = (text: string) => (/^\d*$/.test(text) ? undefined : "Write a whole number.");

export function Loop({ element }: { element: Element }) {
  const node = element.businessObject;
  const loop = node.loopCharacteristics;
  const isList = is(loop, "bpmn:MultiInstanceLoopCharacteristics");
  const kind = isList ? (loop.isSequential ? "sequential" : "parallel") : loop ? "standard" : "";
  const holder = first(bpmn.extensions(node), "loopCharacteristics") ? node : loop;
  const list = first(bpmn.extensions(holder), "loopCharacteristics");

  function setKind(next: string) {
    const isSequential = next === "sequential";
    if (isList && (isSequential || next === "parallel")) return bpmn.set(element, { isSequential }, loop);
    const made =
      next === "standard"
        ? bpmn.make("bpmn:StandardLoopCharacteristics", node)
        : bpmn.make("bpmn:MultiInstanceLoopCharacteristics", node, { isSequential });
    bpmn.set(element, { loopCharacteristics: next ? made : undefined });
  }

  const setList = (name: string) => (value: string) =>
    bpmn.editExtensions(element, holder, (extensions) =>
      setAttribute(
        first(extensions, "loopCharacteristics") ?? add(extensions, make("loopCharacteristics")),
        name,
        value,
      ),
    );
  const expression = (property: string) => ({
    value: loop[property]?.body ?? "",
    onChange: (text: string) => bpmn.setExpression(element, loop, property, text),
  });

  return (
    <Section title="Loop" isOpen={Boolean(loop)}>
      <Choice label="Run it" value={kind} choices={LOOPS} onChange={setKind} />
      {isList && (
        <>
          <Field
            label="List"
            kind="condition"
            hint="Each round reads its element as iterator.item."
            value={list?.attributes.inputCollection ?? ""}
            onChange={setList("inputCollection")}
          />
          <Field label="Or a number of times" kind="value" {...expression("loopCardinality")} />
          <Field label="Stop early when" kind="condition" {...expression("completionCondition")} />
        </>
      )}
      {kind === "standard" && (
        <>
          <Field label="While" kind="condition" {...expression("loopCondition")} />
          <Field
            label="At most"
            refuse={whyNoCount}
            value={String(loop.loopMaximum ?? "")}
            onChange={(text) => bpmn.set(element, { loopMaximum: text ? Number(text) : undefined }, loop)}
          />
          <Check
            label="Test before the first round"
            value={loop.testBefore}
            onChange={(testBefore) => bpmn.set(element, { testBefore }, loop)}
          />
        </>
      )}
    </Section>
  );
}

export function Retry({ element }: { element: Element }) {
  const node = element.businessObject;
  const retry = first(bpmn.extensions(node), "retry")?.attributes;
  const set = (name: string, value: string) =>
    bpmn.editExtensions(element, node, (extensions) => setAttribute(first(extensions, "retry"), name, value));
  const attribute = (name: string) => ({ value: retry?.[name] ?? "", onChange: (value: string) => set(name, value) });
  const toggle = (isWanted: boolean) =>
    bpmn.editExtensions(element, node, (extensions) => {
      if (isWanted)
        add(extensions, make("retry", { maxRetryCount: "3", retryBackoff: "PT30S", retryAllErrors: "true" }));
      else remove(extensions, first(extensions, "retry"));
    });
  return (
    <Section title="Retries" isOpen={Boolean(retry)}>
      <Check label="Try again when it fails" value={Boolean(retry)} onChange={toggle} />
      {retry && (
        <>
          <Field label="Times" refuse={whyNoCount} {...attribute("maxRetryCount")} />
          <Field label="Wait between tries" names={DURATIONS} {...attribute("retryBackoff")} />
          <Check
            label="Wait longer each time"
            value={retry.retryBackoffType?.toLowerCase() === "exponential"}
            onChange={(is) => set("retryBackoffType", is ? "exponential" : "")}
          />
          <Field label="Longest wait" names={DURATIONS} {...attribute("maxDuration")} />
          <Check
            label="For every error"
            value={retry.retryAllErrors === "true"}
            onChange={(is) => set("retryAllErrors", String(is))}
          />
        </>
      )}
    </Section>
  );
}
