import { useState } from "preact/hooks";
import { newDecision } from "../dmn";
import { Check, Choice, Labelled } from "../panel/inputs";
import { create } from "../session";
import { messageOf, project } from "../state";
import { Dialog } from "./Dialog";

const KINDS = {
  performer: "A performer: works on one item",
  dispatcher: "A dispatcher: fills a queue",
  decision: "A decision table",
};

export function NewFile({ name, onClose }: { name: string; onClose(): void }) {
  const [kind, setKind] = useState<string>(
    project.value?.files.find((file) => file.path === name)?.role ?? "performer",
  );
  const [typed, setTyped] = useState(name);
  const [chosen, setChosen] = useState<string[]>([]);
  const [problem, setProblem] = useState("");
  const starters = project.value?.starters.filter((each) => each.role === kind) ?? [];
  const variants: Record<string, string> = Object.assign({}, ...starters.map((each) => each.variants));
  const suffix = kind === "decision" ? ".dmn" : ".bpmn";

  async function submit(event: Event) {
    event.preventDefault();
    const given = typed.trim() || kind;
    const path = given.toLowerCase().includes(suffix) ? given : given + suffix;
    const id = path
      .replace(/^.*\/|\..*$/g, "")
      .replace(/\W+/g, "_")
      .replace(/^(?=\d)/, "_");
    const starter = starters.find((each) =>
      Object.keys(variants).every((variant) => variant in each.variants === chosen.includes(variant)),
    );
    // Calls find a process by its id, so each file's is its own.
    await create(path, starter?.xml.replaceAll(`order_${kind}`, id) ?? newDecision(id));
    onClose();
  }

  return (
    <Dialog title="New file" onClose={onClose}>
      <form onSubmit={(event) => submit(event).catch((error) => setProblem(messageOf(error)))}>
        <Choice label="Kind" value={kind} choices={KINDS} onChange={setKind} />
        {Object.entries(variants).map(([variant, summary]) => (
          <Check
            key={variant}
            label={summary}
            value={chosen.includes(variant)}
            onChange={(is) => setChosen(is ? [...chosen, variant] : chosen.filter((each) => each !== variant))}
          />
        ))}
        <Labelled label="File name">
          <input
            aria-label="File name"
            placeholder={kind + suffix}
            value={typed}
            onInput={(event) => setTyped(event.currentTarget.value)}
          />
        </Labelled>
        {problem && (
          <p class="problem" role="alert">
            {problem}
          </p>
        )}
        <button type="submit" class="primary">
          Create
        </button>
      </form>
    </Dialog>
  );
}
