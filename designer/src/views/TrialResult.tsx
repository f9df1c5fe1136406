import { useState } from "preact/hooks";
import { bpmn, labelOf } from "../bpmn/editor";
import { fromTyped } from "../json";
import { Labelled, Section } from "../panel/inputs";
import type { Json, JsonObject, OpenTask, TrialState } from "../types";

type Answer = (kind: "task" | "message" | "timer", values: object) => void;

const TONES: Record<string, string> = { successful: "good", failed: "error", postponed: "warning" };

function verdict({ status, mark, item, fault }: TrialState): string {
  if (fault) return `Faulted at '${labelOf(bpmn.find(fault.element))}': ${fault.message}`;
  if (mark) return `Marked ${mark}${item?.failure ? `: ${item.failure.reason}` : ""}`;
  return status === "waiting" ? "Waiting" : "Completed";
}

export function TrialResult({ state, isBusy, onAnswer }: { state: TrialState; isBusy: boolean; onAnswer: Answer }) {
  const others = state.waits.filter((wait) => wait.kind !== "task");
  return (
    <section aria-label="Result">
      <fieldset class="fields" disabled={isBusy}>
        <p class={`verdict ${state.fault ? "error" : (TONES[state.mark ?? ""] ?? "")}`} role="status">
          {verdict(state)}
        </p>
        {state.cutShort && <small>{state.cutShort}</small>}
        {state.tasks.map((task) => (
          <Task key={task.id} task={task} onAnswer={onAnswer} />
        ))}
        {others.map((wait) => (
          <small key={wait.id}>
            '{labelOf(bpmn.find(wait.element))}' waits for {wait.description}
          </small>
        ))}
        {others.some((wait) => wait.kind === "timer") && (
          <button type="button" onClick={() => onAnswer("timer", {})}>
            Let the next timer fire
          </button>
        )}
        {others.some((wait) => wait.kind === "message") && <Message onAnswer={onAnswer} />}
      </fieldset>
      <Section title="Variables">
        <Values values={Object.fromEntries(Object.entries(state.variables).filter(([, value]) => value !== null))} />
      </Section>
      {state.added.length > 0 && (
        <Section title={`Added (${state.added.length})`}>
          <Values
            values={Object.fromEntries(
              state.added
                .slice(0, 50)
                .map((item) => [`${item.queue}: ${item.reference ?? item.id}`, item.specific_data]),
            )}
          />
        </Section>
      )}
      <Section title="Path and log" isOpen={false}>
        <ol class="path">
          {state.path.map((id, index) => (
            <li key={index}>
              {labelOf(bpmn.find(id))} {state.stubbed.includes(id) && <small>stubbed</small>}
            </li>
          ))}
        </ol>
        {state.log.map((line, index) => (
          <small key={index}>{line.message}</small>
        ))}
      </Section>
    </section>
  );
}

function Values({ values }: { values: Record<string, Json> }) {
  return (
    <dl class="values-list">
      {Object.entries(values).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{JSON.stringify(value)}</dd>
        </div>
      ))}
    </dl>
  );
}

function Task({ task, onAnswer }: { task: OpenTask; onAnswer: Answer }) {
  const [typed, setTyped] = useState<Record<string, string>>({});
  const ofForm = Object.entries(task.form?.properties ?? {}).map(([name, field]) => [name, field.type ?? "any"]);
  const fields: Record<string, string> = { ...task.fields, ...Object.fromEntries(ofForm) };
  const given = Object.entries(typed).filter(([, text]) => text);
  const answers: JsonObject = Object.fromEntries(
    given.map(([name, text]) => [name, fields[name] === "string" ? text : fromTyped(text)]),
  );
  return (
    <div class="card">
      <strong>{task.title}</strong>
      <Values values={task.inputs} />
      {Object.entries(fields).map(([name, type]) => (
        <Labelled key={name} label={name}>
          <input
            aria-label={name}
            placeholder={type === "boolean" ? "true or false" : type}
            value={typed[name] ?? ""}
            onInput={(event) => setTyped({ ...typed, [name]: event.currentTarget.value })}
          />
        </Labelled>
      ))}
      <div class="buttons">
        {(task.options.length ? task.options : [null]).map((action) => (
          <button
            type="button"
            class="cure"
            key={action}
            onClick={() => onAnswer("task", { task_id: task.id, action, answers })}
          >
            {action ?? "Complete"}
          </button>
        ))}
      </div>
    </div>
  );
}

function Message({ onAnswer }: { onAnswer: Answer }) {
  function send(event: SubmitEvent) {
    event.preventDefault();
    const { name, correlation, payload } = Object.fromEntries(new FormData(event.currentTarget as HTMLFormElement));
    onAnswer("message", { name, correlation: correlation || null, payload: fromTyped(String(payload || "null")) });
  }
  return (
    <form class="card" onSubmit={send}>
      <input name="name" aria-label="Message name" placeholder="Message name" required />
      <input name="correlation" aria-label="Correlation" placeholder="Correlation, if it has one" />
      <input name="payload" aria-label="Payload" placeholder="Payload, as JSON" class="code" />
      <button type="submit">Send the message</button>
    </form>
  );
}
