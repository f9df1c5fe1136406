/** Inputs, outputs, variables and bindings. */

import { bpmn, type Element } from "../bpmn/editor";
import {
  addRow,
  DECLARATIONS,
  declare,
  declaredIn,
  editRow,
  editWrapper,
  idOf,
  removeRow,
  rowsOf,
  rowValue,
  setRowValue,
  undeclare,
  variables,
} from "../bpmn/rows";
import { add, all, first, make, remove, setAttribute, type Xml } from "../bpmn/xml";
import { draft } from "../session";
import { variableNames } from "./completion";
import { Adder, asChoices, Row, Section, Select, Text, whyNoIdentifier } from "./inputs";

const TYPES = asChoices(["any", "string", "number", "integer", "boolean", "array", "json", "jsonSchema"]);
const DIRECTIONS = { inputOutput: "in, out", input: "in", output: "out" };

/** `listed` names the rows that have fields of their own. */
export function Inputs({ element, listed }: { element: Element; listed: string[] }) {
  const rows = rowsOf(element, "input");
  const names = rows.map((row) => row.attributes.name ?? "");
  return (
    <Section title="Inputs" isOpen={names.some((name) => !listed.includes(name) && name !== "args")}>
      {rows.map((row, index) => {
        const name = names[index] ?? "";
        return listed.includes(name) ? null : (
          <Row key={name} name={name} onRemove={() => removeRow(element, "input", index)}>
            <code class="key">{name}</code>
            <Text
              label={`Input ${name}`}
              kind="value"
              placeholder="A value, or =expression"
              value={rowValue(row)}
              onChange={(value) => editRow(element, "input", index, (each) => setRowValue(each, value))}
            />
          </Row>
        );
      })}
      <Adder
        label="Add an input"
        taken={names}
        onAdd={(name) => editWrapper(element, (wrapper) => addRow(wrapper, "input", { name, value: "" }))}
      />
    </Section>
  );
}

export function Outputs({ element, hint }: { element: Element; hint: string }) {
  const rows = rowsOf(element, "output");

  function rename(index: number, old: string, name: string) {
    bpmn.together(() => {
      editRow(element, "output", index, (row) => {
        if (row.attributes.name === old) row.attributes.name = name;
        row.attributes.var = name;
      });
      // The variable that came with the step goes, unless something else has come to use it.
      const uses = draft.value?.edited.split(new RegExp(`vars\\.${element.id}_result|var="${element.id}_result`)) ?? [];
      if (old === `${element.id}_result` && uses.length <= 2) undeclare(old);
      declare(name, rows[index]?.attributes.type);
    });
  }

  function addOutput(name: string) {
    bpmn.together(() => {
      declare(name);
      const attributes = { name, type: variables()[name] ?? "any", source: "", var: name };
      editWrapper(element, (wrapper) => addRow(wrapper, "output", attributes));
    });
  }

  return (
    <Section title="Outputs" isOpen={rows.length > 0}>
      {rows.map((row, index) => {
        const name = row.attributes.var ?? "";
        return (
          <Row key={index} name={name} onRemove={() => removeRow(element, "output", index)}>
            <Text
              label={`Output ${index + 1}`}
              placeholder="Variable"
              names={variableNames()}
              value={name}
              untilLeft
              refuse={whyNoIdentifier}
              onChange={(next) => rename(index, name, next)}
            />
            <span class="arrow">←</span>
            <Text
              label={`Value of ${name}`}
              kind="value"
              placeholder="A value, or =expression"
              value={rowValue(row)}
              onChange={(value) => editRow(element, "output", index, (each) => setRowValue(each, value))}
            />
          </Row>
        );
      })}
      <Adder label="Set a variable" names={variableNames()} isIdentifier onAdd={addOutput} />
      <small>{hint}</small>
    </Section>
  );
}

interface Owner {
  element: Element;
  object: Untyped;
}

export function Variables(owner: Owner) {
  const declared = declaredIn(owner.object);

  function edit(id: string, change: (variable: Xml) => void) {
    bpmn.editExtensions(owner.element, owner.object, (extensions) => {
      const found = all(extensions, "variables").flatMap((block) => all(block, ...DECLARATIONS));
      for (const variable of found) if (idOf(variable) === id) change(variable);
    });
  }

  return (
    <Section title="Variables">
      {declared.map((variable) => {
        const id = idOf(variable);
        return (
          <div class="variable" key={id}>
            <Row name={id} onRemove={() => undeclare(id, owner)}>
              <code class="key">{id}</code>
            </Row>
            <div class="row">
              <Select
                label={`Type of ${id}`}
                value={variable.attributes.type ?? "any"}
                choices={TYPES}
                onChange={(type) => edit(id, (each) => setAttribute(each, "type", type))}
              />
              <Select
                label={`Direction of ${id}`}
                value={variable.name.replace(/^.*:/, "")}
                choices={DIRECTIONS}
                onChange={(tag) => edit(id, (each) => Object.assign(each, { name: each.name.replace(/[^:]+$/, tag) }))}
              />
              <Text
                label={`Default of ${id}`}
                placeholder="Default"
                value={variable.attributes.default ?? ""}
                onChange={(value) => edit(id, (each) => setAttribute(each, "default", value))}
              />
            </div>
          </div>
        );
      })}
      <Adder
        label="Add a variable"
        isIdentifier
        taken={Object.keys(variables())}
        onAdd={(id) => declare(id, "string", owner)}
      />
    </Section>
  );
}

export function Bindings({ element, object }: Owner) {
  const declared = all(first(bpmn.extensions(object), "bindings"), "binding");
  const edit = (change: (block: Xml) => void) =>
    bpmn.editExtensions(element, object, (extensions) =>
      change(first(extensions, "bindings") ?? add(extensions, make("bindings", { version: "v1" }))),
    );
  return (
    <Section title="Bindings" isOpen={declared.length > 0}>
      {declared.map((binding, index) => (
        <Row
          key={idOf(binding)}
          name={idOf(binding)}
          onRemove={() => edit((block) => remove(block, all(block, "binding")[index]))}
        >
          <code class="key">{idOf(binding)}</code>
          <Text
            label={`Default of ${idOf(binding)}`}
            placeholder="Default"
            value={binding.attributes.default ?? ""}
            onChange={(value) => edit((block) => setAttribute(all(block, "binding")[index], "default", value))}
          />
        </Row>
      ))}
      <Adder
        label="Add a binding"
        isIdentifier
        taken={declared.map(idOf)}
        onAdd={(id) => edit((block) => add(block, make("binding", { id, name: id, type: "string" })))}
      />
      <small>Values that maestro.toml may override, such as an address.</small>
    </Section>
  );
}
