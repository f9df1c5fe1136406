import { useState } from "preact/hooks";
import { fromTyped, isObject, objectIn, parse, toTyped, whyNoObject, without } from "../json";
import type { JsonObject } from "../types";
import type { Names } from "./completion";
import { Adder, Check, Labelled, Row, Select, Text } from "./inputs";

interface Props {
  label: string;
  hint?: string;
  text: string;
  onChange(text: string): void;
}

function Switch({ isRaw, onChange }: { isRaw: boolean; onChange(isRaw: boolean): void }) {
  return (
    <button type="button" class="quiet switch" onClick={() => onChange(!isRaw)}>
      {isRaw ? "As fields" : "As text"}
    </button>
  );
}

/** A row for each key of an object. An expression or a list is edited as text. */
export function JsonField({ label, hint, text, keys, onChange }: Props & { keys?: Names }) {
  const object = objectIn(text === "null" ? "" : text);
  const [prefersText, setPrefersText] = useState(!object);
  const write = (next: JsonObject) => onChange(JSON.stringify(next));
  const missing = Object.entries(keys ?? {}).filter(([key]) => !key.includes(".") && !(key in (object ?? {})));
  const refuse = (raw: string) =>
    /^\s*[[{]/.test(raw) && parse(raw) === undefined ? "This is not JSON yet." : undefined;
  return (
    <Labelled label={label} hint={hint}>
      {object && <Switch isRaw={prefersText} onChange={setPrefersText} />}
      {object && !prefersText ? (
        <>
          {Object.entries(object).map(([key, value]) => (
            <Row key={key} name={key} onRemove={() => write(without(object, key))}>
              <code class="key">{key}</code>
              <Text
                label={`${label}: ${key}`}
                kind="value"
                placeholder="A value, or =expression"
                value={toTyped(value)}
                onChange={(typed) => write({ ...object, [key]: fromTyped(typed) })}
              />
            </Row>
          ))}
          <Adder
            label={`Add to ${label.toLowerCase()}`}
            names={Object.fromEntries(missing)}
            taken={Object.keys(object)}
            onAdd={(key) => write({ ...object, [key]: "" })}
          />
        </>
      ) : (
        <Text
          label={label}
          kind="code"
          lines={2}
          placeholder="JSON, or =expression"
          value={text}
          refuse={refuse}
          onChange={onChange}
        />
      )}
    </Labelled>
  );
}

const KINDS: Record<string, [label: string, schema: JsonObject]> = {
  string: ["Text", { type: "string" }],
  textarea: ["Long text", { type: "string", format: "textarea" }],
  number: ["Number", { type: "number" }],
  integer: ["Whole number", { type: "integer" }],
  boolean: ["Yes or no", { type: "boolean" }],
  date: ["Date", { type: "string", format: "date" }],
  choice: ["One of", { type: "string", enum: ["Yes", "No"] }],
};

export const listIn = (text: string) => [
  ...new Set(
    text
      .split(",")
      .map((each) => each.trim())
      .filter(Boolean),
  ),
];

/** A human task's form, which is a JSON Schema. Keywords that it has no control for are kept. */
export function FormField({ label, text, onChange }: Props) {
  const schema = objectIn(text);
  const [prefersText, setPrefersText] = useState(false);
  const fields = isObject(schema?.properties) ? schema.properties : {};
  const required = Array.isArray(schema?.required) ? schema.required : [];

  function write(properties: JsonObject, needed = required) {
    const kept = needed.filter((name) => String(name) in properties);
    const next = {
      type: "object",
      ...without(schema ?? {}, "required"),
      properties,
      ...(kept.length ? { required: kept } : {}),
    };
    onChange(Object.keys(properties).length ? JSON.stringify(next, null, 2) : "");
  }

  if (prefersText || !schema) {
    return (
      <Labelled label={label} hint="A JSON Schema.">
        {schema && <Switch isRaw onChange={setPrefersText} />}
        <Text label={label} kind="code" lines={5} value={text} refuse={whyNoObject} onChange={onChange} />
      </Labelled>
    );
  }
  return (
    <Labelled label={label} hint="What the person fills in, which an output reads as in =Comment.">
      <Switch isRaw={false} onChange={setPrefersText} />
      {Object.entries(fields).map(([name, value]) => {
        const field = isObject(value) ? value : {};
        const rest = ["type", "format", "enum"].reduce(without, field);
        return (
          <div key={name}>
            <Row name={name} onRemove={() => write(without(fields, name))}>
              <code class="key">{name}</code>
              <Select
                label={`Kind of ${name}`}
                value={field.enum ? "choice" : String(field.format ?? field.type ?? "")}
                choices={Object.fromEntries(Object.entries(KINDS).map(([kind, [shown]]) => [kind, shown]))}
                onChange={(kind) => write({ ...fields, [name]: { ...KINDS[kind]?.[1], ...rest } })}
              />
              <Check
                label="Required"
                value={required.includes(name)}
                onChange={(is) => write(fields, is ? [...required, name] : required.filter((each) => each !== name))}
              />
            </Row>
            {Array.isArray(field.enum) && field.type === "string" && (
              <Text
                label={`Choices of ${name}`}
                value={field.enum.join(", ")}
                untilLeft
                onChange={(typed) => write({ ...fields, [name]: { ...field, enum: listIn(typed) } })}
              />
            )}
          </div>
        );
      })}
      <Adder
        label="Add a form field"
        isIdentifier
        taken={Object.keys(fields)}
        onAdd={(name) => write({ ...fields, [name]: { type: "string" } })}
      />
    </Labelled>
  );
}
