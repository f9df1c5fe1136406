import { is } from "bpmn-js/lib/util/ModelUtil";
import { bpmn, type Element } from "../bpmn/editor";
import { entries } from "../bpmn/entries";
import { editWrapper, typeOf, wrapperIn } from "../bpmn/rows";
import { setAttribute } from "../bpmn/xml";
import { draft } from "../session";
import { checked, project } from "../state";
import type { PaletteEntry, Step } from "../types";
import { Bindings, Inputs, Outputs, Variables } from "./Data";
import { Branches, Condition, Trigger } from "./Events";
import { Handler } from "./Handler";
import { Copyable, Field, Section } from "./inputs";
import { Loop, Retry } from "./Repetition";
import { Effect, namesOf, Options, Settings } from "./Settings";

const OUTPUT_HINTS: Record<string, string> = {
  script: "What the script returns is =result.response.",
  human: "The choice is =Action, and who made it =CompletedBy.",
  http: "The reply is =result.body, with =result.statusCode.",
  catch_error: "The caught error is =Error.",
};

export function Properties() {
  bpmn.follow();
  const [element, ...others] = bpmn.selection.value;
  if (others.length) return <p class="note">{others.length + 1} elements are selected.</p>;
  if (!element || element === bpmn.process().element) return <Process key={draft.value?.path} />;
  return <Selected key={element.id} element={element} />;
}

function Process() {
  bpmn.follow();
  const owner = bpmn.process();
  const { use, role } = checked.value ?? {};
  const path = JSON.stringify(draft.value?.path);
  const settings =
    role === "performer" ? `[queues.NAME]\nperformer = ${path}` : `[dispatchers.NAME]\ndiagram = ${path}`;
  return (
    <>
      <header>
        <h2>{role === "performer" ? "Performer" : role === "dispatcher" ? "Dispatcher" : "Process"}</h2>
        {use && (
          <small>
            {role ? "Runs as" : "Is called by"} {use.section} in maestro.toml.
          </small>
        )}
      </header>
      <div class="fields">
        {role && !use && (
          <>
            <small>Nothing runs this diagram yet. Name it in maestro.toml:</small>
            <Copyable text={settings} />
          </>
        )}
        <Field
          label="Name"
          value={owner.object.name ?? ""}
          onChange={(name) => bpmn.set(owner.element, { name }, owner.object)}
        />
      </div>
      <Variables {...owner} />
      <Bindings {...owner} />
      <More {...owner} />
    </>
  );
}

function entryOf(element: Element, step: Step | undefined): PaletteEntry | undefined {
  if (step?.mark) return entries().find((each) => each.mark === step.mark);
  const type = is(element, "bpmn:ScriptTask") ? "BPMN.ScriptTask" : typeOf(element);
  return type && (is(element, "bpmn:Task") || !type.startsWith("BPMN."))
    ? entries().find((each) => each.type === type)
    : undefined;
}

function Selected({ element }: { element: Element }) {
  bpmn.follow();
  const node = element.businessObject;
  const step = checked.value?.steps[element.id];
  const entry = entryOf(element, step);
  const isScript = is(element, "bpmn:ScriptTask");
  const works = is(element, "bpmn:Activity") && !step?.mark && !node.triggeredByEvent;
  const words = element.type.replace("bpmn:", "").replace(/(?<=.)[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
  const listed = entry && !isScript ? entry.fields.flatMap(namesOf) : [];
  const rename = (name: string) => bpmn.get("modeling").updateLabel(element, name);
  return (
    <>
      <header>
        <h2>{entry?.label ?? (step?.behaviour === "handler" ? "Python step" : words)}</h2>
        {entry && <small>{entry.description}</small>}
      </header>
      <div class="fields">
        <Field label="Name" value={node.name ?? node.text ?? ""} onChange={rename} />
        {is(element, "bpmn:SequenceFlow") && <Condition flow={element} label="Condition" />}
        {isScript && (
          <Field
            label="JavaScript"
            kind="code"
            lines={6}
            value={node.script ?? ""}
            onChange={(script) => bpmn.set(element, { script, scriptFormat: node.scriptFormat ?? "JavaScript" })}
          />
        )}
        {is(element, "bpmn:CallActivity") && !entry && (
          <Field
            label="Calls"
            names={project.value?.callable}
            value={node.calledElement ?? ""}
            onChange={(id) => bpmn.set(element, { calledElement: id || undefined })}
          />
        )}
        <Trigger element={element} isTyped={Boolean(entry)} />
        {is(element, "bpmn:UserTask") && <Options element={element} />}
        {entry && !isScript && <Settings element={element} entry={entry} />}
        {step?.declaresEffect && <Effect element={element} />}
      </div>
      <Branches element={element} />
      {step && (step.behaviour === "handler" || step.handler) && <Handler element={element} step={step} />}
      {is(element, "bpmn:SubProcess") && <Variables element={element} object={node} />}
      {(works || is(element, "bpmn:Event")) && (
        <Outputs element={element} hint={OUTPUT_HINTS[step?.behaviour ?? ""] ?? "What the step produced is =result."} />
      )}
      {works && !is(element, "bpmn:SubProcess") && <Inputs element={element} listed={listed} />}
      {works && <Loop element={element} />}
      {works && <Retry element={element} />}
      <More element={element} object={node} maySkip={works} />
    </>
  );
}

function More({ element, object, maySkip }: { element: Element; object: Untyped; maySkip?: boolean }) {
  const skip = wrapperIn(bpmn.extensions(object))?.attributes.skipCondition ?? "";
  const notes: Untyped[] = object.documentation ?? [];

  function setNotes(text: string) {
    const own = text ? [bpmn.make("bpmn:Documentation", object, { text })] : [];
    bpmn.set(element, { documentation: [...own, ...notes.slice(1)] }, object);
  }

  function whyNoId(id: string) {
    if (!/^[A-Za-z_][\w.-]*$/.test(id)) return "Start with a letter, and use only letters, digits, _ . and -";
    return id !== object.id && bpmn.isTaken(id) ? "Another element has this id." : undefined;
  }

  return (
    <Section title="Id and notes" isOpen={Boolean(skip)}>
      <Field
        label="Id"
        hint="Handlers and marks go by it."
        value={object.id}
        untilLeft
        refuse={whyNoId}
        onChange={(id) => bpmn.set(element, { id }, object)}
      />
      <Field label="Notes" lines={3} value={notes[0]?.text ?? ""} onChange={setNotes} />
      {maySkip && (
        <Field
          label="Skip it when"
          kind="condition"
          value={skip}
          onChange={(text) => editWrapper(element, (wrapper) => setAttribute(wrapper, "skipCondition", text))}
        />
      )}
    </Section>
  );
}
