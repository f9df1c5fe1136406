/** The fields that a node's registry template lists. */

import { queueValue } from "../bpmn/cures";
import { bpmn, type Element } from "../bpmn/editor";
import { editRow, namedRow, rowsOf, rowValue, setNamedRow } from "../bpmn/rows";
import { fromTyped, isObject, objectIn, parse, toTyped, without } from "../json";
import { project } from "../state";
import type { PaletteEntry, TemplateField } from "../types";
import { Choice, Field } from "./inputs";
import { FormField, JsonField, listIn } from "./JsonField";

const LABELS: Record<string, string> = {
  HitlTaskArguments: "Data to show",
  JobArguments: "Arguments",
  SpecificContent: "Payload",
  url: "URL",
};

function labelFor(name: string): string {
  const words = name.replace(/([a-z])([A-Z])/g, "$1 $2").toLowerCase();
  return LABELS[name] ?? words.charAt(0).toUpperCase() + words.slice(1);
}

export const namesOf = (field: TemplateField) => [field.name, ...field.aliases];

function valueIn(element: Element, field: TemplateField | undefined): string {
  return field && field.place !== "body" ? rowValue(namedRow(rowsOf(element, field.place), namesOf(field))) : "";
}

export function Settings({ element, entry }: { element: Element; entry: PaletteEntry }) {
  bpmn.follow();
  const data = entry.fields.find((field) => field.place === "input");
  const bodyFields = entry.fields.filter((field) => field.place === "body");
  const body = bodyFields.length ? objectIn(valueIn(element, data)) : undefined;
  const resource = entry.fields.find((field) => field.name === "name" && entry.binding !== "none");
  const queueFields = project.value?.queues[valueIn(element, resource)];
  const write = (field: TemplateField, text: string) =>
    setNamedRow(element, field.place === "context" ? "context" : "input", namesOf(field), text, field.type);

  // The effect has a section of its own. A folder means something only in UiPath's cloud.
  const isShown = (field: TemplateField) =>
    field.place !== "body" && field.name !== "effect" && (field.name !== "folderPath" || valueIn(element, field));

  return (
    <>
      {entry.fields.filter(isShown).map((field) => {
        const props = { field, text: valueIn(element, field), onChange: (text: string) => write(field, text) };
        if (field === resource) return <Resource key={field.name} {...props} isQueue={entry.binding === "queue"} />;
        if (field !== data || !bodyFields.length) return <Setting key={field.name} {...props} />;
        return (
          <div key={field.name}>
            <Choice
              label="Adds"
              value={body ? "one" : "list"}
              choices={{ one: "One item", list: "A list of items" }}
              onChange={(kind) => write(field, kind === "one" ? "{}" : "=vars.sourceItems")}
            />
            {!body && <Field label="Items" kind="value" value={props.text} untilLeft onChange={props.onChange} />}
          </div>
        );
      })}
      {data &&
        body &&
        bodyFields.map((field) => {
          const value = body[field.name];
          const text = field.type === "json" || typeof value !== "string" ? toTyped(value) : value;
          const onChange = (typed: string) => {
            const next = { ...body, [field.name]: field.type === "json" ? fromTyped(typed) : typed };
            write(data, JSON.stringify(typed ? next : without(body, field.name)));
          };
          return <Setting key={field.name} field={field} text={text} keys={queueFields} onChange={onChange} />;
        })}
    </>
  );
}

interface SettingProps {
  field: TemplateField;
  text: string;
  keys?: Record<string, string>;
  onChange(text: string): void;
}

function Setting({ field, text, keys, onChange }: SettingProps) {
  const shared = { label: labelFor(field.name), hint: field.description, onChange };
  if (field.name === "form") return <FormField {...shared} text={text} />;
  if (field.type === "json") return <JsonField {...shared} text={text} keys={keys} />;
  const names =
    field.choices.length && !text.startsWith("=")
      ? Object.fromEntries(field.choices.map((each) => [each, ""]))
      : undefined;
  return <Field {...shared} kind="value" names={names} value={text} placeholder={field.required ? "Required" : ""} />;
}

function Resource({ field, text, isQueue, onChange }: SettingProps & { isQueue: boolean }) {
  if (isQueue) {
    const queues = Object.keys(project.value?.queues ?? {}).map((name) => [queueValue(name), name]);
    return (
      <Choice
        label="Queue"
        value={text}
        choices={{ "": "Choose a queue", ...Object.fromEntries(queues) }}
        onChange={onChange}
      />
    );
  }
  return (
    <Field label="Runs" hint={field.description} names={project.value?.callable} value={text} onChange={onChange} />
  );
}

/** What a person may choose. The list is kept on the row that takes the choice. */
export function Options({ element }: { element: Element }) {
  const rows = rowsOf(element, "output");
  const index = rows.findIndex((row) => row.attributes.options !== undefined || rowValue(row) === "=Action");
  if (index < 0) return null;
  const parsed = parse(rows[index]?.attributes.options ?? "[]");
  const options = (Array.isArray(parsed) ? parsed : []).map((each) => (isObject(each) ? each : { value: each }));
  const onChange = (typed: string) => {
    const next = listIn(typed).map((value) => options.find((each) => each.value === value) ?? { value, label: value });
    editRow(element, "output", index, (row) => Object.assign(row.attributes, { options: JSON.stringify(next) }));
  };
  return (
    <Field
      label="Options"
      hint="Separate them with commas."
      value={options.map((each) => each.value).join(", ")}
      untilLeft
      onChange={onChange}
    />
  );
}

export function Effect({ element }: { element: Element }) {
  return (
    <Choice
      label="When a retry or a postponement comes back to it"
      value={rowValue(namedRow(rowsOf(element, "context"), ["effect"]))}
      choices={{ "": "Not declared", once: "Once: use its first result", idempotent: "Idempotent: run it again" }}
      onChange={(effect) => setNamedRow(element, "context", ["effect"], effect)}
    />
  );
}
