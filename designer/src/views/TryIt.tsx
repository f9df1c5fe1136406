import { useEffect, useState } from "preact/hooks";
import { call, query } from "../api";
import { bpmn, labelOf } from "../bpmn/editor";
import { fromTyped, objectIn, whyNoObject } from "../json";
import { Check, Choice, Labelled, Section, Select } from "../panel/inputs";
import { capture } from "../session";
import { checked, messageOf, project, replay, tab, trial } from "../state";
import type { JsonObject, TrialState } from "../types";
import { TrialResult } from "./TrialResult";

type Stub = { does: string; text: string };

const STUBS = { returns: "Returns…", failure: "Refuses the item", defer: "Defers the item", raises: "Raises an error" };
const SAMPLES: JsonObject = { string: "text", number: 1, integer: 1, boolean: true, array: [], object: {} };

export function TryIt() {
  const { role, use, steps = {} } = checked.value ?? {};
  const queue = role === "performer" ? use?.name : undefined;
  const [rows, setRows] = useState<JsonObject[]>([]);
  const [row, setRow] = useState("");
  const [typed, setTyped] = useState<string | null>(null);
  const [real, setReal] = useState(false);
  const [stubs, setStubs] = useState<Record<string, Stub>>({});
  const [isRunning, setRunning] = useState(false);
  const [problem, setProblem] = useState("");

  const fields = Object.entries(project.value?.queues[queue ?? ""] ?? {}).filter(([name]) => !name.includes("."));
  const sample = Object.fromEntries(fields.map(([name, type]) => [name, SAMPLES[type.split(" ")[0] ?? ""] ?? ""]));
  const text = typed ?? JSON.stringify(sample, null, 2);
  const stubbable = Object.entries(steps)
    .filter(([, step]) => ["handler", "http"].includes(step.behaviour) && !step.source)
    .map(([id]) => id);

  const isShown = tab.value === "try";
  useEffect(() => {
    if (queue && isShown)
      call<JsonObject[]>(`rows${query({ queue })}`).then(setRows, (error) => setProblem(messageOf(error)));
  }, [queue, isShown]);

  async function send(path: string, body: object) {
    setRunning(true);
    setProblem("");
    try {
      trial.value = await call<TrialState>(path, body);
    } catch (error) {
      setProblem(messageOf(error));
    }
    setRunning(false);
  }

  async function run() {
    replay.value = trial.value = null;
    bpmn.select(undefined);
    const chosen = Object.entries(stubs).filter(([id, stub]) => stub.does && stubbable.includes(id));
    const resultOf = (stub: Stub) => (stub.does === "returns" ? fromTyped(stub.text || "null") : stub.text);
    const planned = Object.fromEntries(chosen.map(([id, stub]) => [id, { does: stub.does, value: resultOf(stub) }]));
    const given = { [role === "performer" ? "item" : "inputs"]: objectIn(text) };
    await send("trial", { draft: await capture(), real, stubs: planned, ...given });
  }

  function pick(index: string) {
    setRow(index);
    if (index) setTyped(JSON.stringify(rows[Number(index)], null, 2));
  }

  const label = role === "performer" ? "Item" : "Inputs";
  const rowNames = rows.map((each, index) => [
    index,
    each.reference ?? JSON.stringify(each.specific_data).slice(0, 60),
  ]);
  return (
    <>
      <header>
        <h2>Try it</h2>
        <small>Runs the diagram as it is now, on a throw-away database.</small>
      </header>
      <div class="fields">
        {rows.length > 0 && (
          <Choice
            label="Row of the source"
            value={row}
            choices={{ ...Object.fromEntries(rowNames), "": "Type an item below" }}
            onChange={pick}
          />
        )}
        <Labelled label={label}>
          <textarea
            aria-label={label}
            class="code item"
            spellcheck={false}
            value={text}
            onInput={(event) => setTyped(event.currentTarget.value)}
          />
          <small class="problem">{whyNoObject(text)}</small>
        </Labelled>
      </div>
      <Section title={real ? "Steps: run for real" : "Steps: stubbed"} isOpen={false}>
        <Check label="Run handlers and HTTP requests for real" value={real} onChange={setReal} />
        {stubbable.map((id) => {
          const stub = stubs[id] ?? { does: "", text: "" };
          const set = (change: Partial<Stub>) => setStubs({ ...stubs, [id]: { ...stub, ...change } });
          const name = id.includes("/") ? id : labelOf(bpmn.find(id));
          return (
            <Labelled key={id} label={name}>
              <Select
                label={`What ${name} does`}
                value={stub.does}
                choices={{ "": real ? "Runs for real" : "Returns nothing", ...STUBS }}
                onChange={(does) => set({ does })}
              />
              {["returns", "raises"].includes(stub.does) && (
                <input
                  aria-label={`Value for ${name}`}
                  class="code"
                  placeholder={stub.does === "raises" ? "Error code" : '{"total": 120}'}
                  value={stub.text}
                  onInput={(event) => set({ text: event.currentTarget.value })}
                />
              )}
            </Labelled>
          );
        })}
      </Section>
      <div class="fields">
        <div class="buttons">
          <button type="button" class="primary" disabled={isRunning || !objectIn(text)} onClick={run}>
            {isRunning ? "Running…" : real ? "Run for real" : "Run"}
          </button>
          {isRunning && (
            <button type="button" onClick={() => call("trial/stop", {})}>
              Stop
            </button>
          )}
          {trial.value && !isRunning && (
            <button
              type="button"
              onClick={() => {
                trial.value = null;
              }}
            >
              Clear
            </button>
          )}
        </div>
        {problem && (
          <p class="problem" role="alert">
            {problem}
          </p>
        )}
      </div>
      {trial.value && (
        <TrialResult
          state={trial.value}
          isBusy={isRunning}
          onAnswer={(kind, values) => send("trial/answer", { kind, values })}
        />
      )}
    </>
  );
}
