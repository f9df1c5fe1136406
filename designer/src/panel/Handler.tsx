import { useState } from "preact/hooks";
import type { Element } from "../bpmn/editor";
import { checked } from "../state";
import type { Step } from "../types";
import { Choice, Copyable, Section } from "./inputs";

const EFFECTS = {
  "": "Not declared: the item fails",
  once: "Once: use its first result",
  idempotent: "Idempotent: run it again",
};

/** The designer writes no Python, so a change here gives text to paste. */
export function Handler({ element, step }: { element: Element; step: Step }) {
  const { handler } = step;
  const declared = handler?.once ? "once" : handler?.idempotent ? "idempotent" : "";
  const [wanted, setWanted] = useState<string | null>(null);
  const effect = wanted ?? declared;
  if (step.source) return <p class="note">Reads {step.source}, as maestro.toml says.</p>;

  const decorator = `@handler(${JSON.stringify(element.id)}${effect && `, ${effect}=True`})`;
  const name = element.id.replace(/\W/g, "_").toLowerCase();
  const stub = `from maestro_queues import Task, handler\n\n\n${decorator}\ndef do_${name}(task: Task):\n    return {}`;
  const file = checked.value?.use?.handlers ?? 'a file, named by handlers = "..." in maestro.toml';
  return (
    <Section title="Handler">
      {handler ? (
        <>
          <small>
            {handler.file}, line {handler.line}
          </small>
          <pre>{handler.code}</pre>
        </>
      ) : (
        <>
          <small>It has none yet. Paste this into {file}:</small>
          <Copyable text={stub} />
        </>
      )}
      <Choice
        label="When a retry or a postponement comes back to it"
        value={effect}
        choices={EFFECTS}
        onChange={setWanted}
      />
      {handler && effect !== declared && (
        <>
          <small>The handler declares this. In {handler.file}, write:</small>
          <Copyable text={decorator} />
        </>
      )}
    </Section>
  );
}
