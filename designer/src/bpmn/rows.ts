/** A node's wrapper and its rows, and the variables that a process declares. */

import { is } from "bpmn-js/lib/util/ModelUtil";
import { bpmn, type Element } from "./editor";
import { add, all, first, make, remove, type Xml } from "./xml";

export type Place = "context" | "input" | "output";

const WRAPPERS = ["activity", "event", "mapping"];
export const DECLARATIONS = ["input", "output", "inputOutput"];

export function rowsIn(extensions: Xml, place: Place): Xml[] {
  const wrappers = all(extensions, ...WRAPPERS);
  const holders = place === "context" ? wrappers.flatMap((each) => all(each, "context")) : wrappers;
  return holders.flatMap((each) => all(each, place === "output" ? "output" : "input"));
}

export const rowsOf = (element: Element, place: Place) => rowsIn(bpmn.extensions(element.businessObject), place);

export const wrapperIn = (extensions: Xml) => first(extensions, "activity", "event") ?? first(extensions, "mapping");

export function typeOf(element: Element): string | undefined {
  const type = first(wrapperIn(bpmn.extensions(element.businessObject)), "type");
  return type?.attributes.value || type?.text?.trim();
}

export function editWrapper(element: Element, change: (wrapper: Xml, extensions: Xml) => void): void {
  bpmn.editExtensions(element, element.businessObject, (extensions) => {
    // A mapping would turn a bare task into one that only sets variables.
    const isTask = is(element, "bpmn:CallActivity") || (is(element, "bpmn:Task") && !is(element, "bpmn:ScriptTask"));
    const type = make("type", { value: "BPMN.Variables", version: "v1" });
    const fresh = isTask ? make("activity", { version: "v1" }) : make("mapping", { version: "v1" }, [type]);
    change(wrapperIn(extensions) ?? add(extensions, fresh), extensions);
  });
}

export function addRow(wrapper: Xml, place: Place, attributes: Record<string, string>): Xml {
  if (place === "output") return add(wrapper, make("output", attributes));
  if (place === "input") return add(wrapper, make("input", attributes), "type", "context", "input");
  return add(first(wrapper, "context") ?? add(wrapper, make("context"), "type"), make("input", attributes));
}

export function editRow(element: Element, place: Place, index: number, change: (row: Xml) => void): void {
  editWrapper(element, (_, extensions) => {
    const row = rowsIn(extensions, place)[index];
    if (row) change(row);
  });
}

export function removeRow(element: Element, place: Place, index: number): void {
  editWrapper(element, (_, extensions) => {
    const row = rowsIn(extensions, place)[index];
    for (const wrapper of extensions.children) remove(wrapper, row);
  });
}

const valueAttribute = (row: Xml) => (row.name.endsWith("output") ? "source" : "value");

export function rowValue(row: Xml | undefined): string {
  return row ? row.attributes[valueAttribute(row)] || row.text?.trim() || "" : "";
}

/** It is written where the row has it: in the attribute, or as its text. */
export function setRowValue(row: Xml, value: string): void {
  if (!row.attributes[valueAttribute(row)] && (row.text?.trim() || value.includes("\n"))) row.text = value;
  else row.attributes[valueAttribute(row)] = value;
}

export function namedRow(rows: Xml[], names: string[]): Xml | undefined {
  const named = rows.filter((row) => names.includes(row.attributes.name ?? ""));
  return named.find(rowValue) ?? named[0];
}

export function setNamedRow(element: Element, place: Place, names: string[], value: string, type = "string"): void {
  editWrapper(element, (wrapper, extensions) => {
    const row = namedRow(rowsIn(extensions, place), names);
    setRowValue(row ?? addRow(wrapper, place, { name: names[0] ?? "", type }), value);
  });
}

export function declaredIn(owner: Untyped): Xml[] {
  return all(bpmn.extensions(owner), "variables").flatMap((block) => all(block, ...DECLARATIONS));
}

export const idOf = (variable: Xml) => variable.attributes.id || variable.attributes.name || "";

/** The type of each variable that the process or a subprocess declares. */
export function variables(): Record<string, string> {
  const subprocesses = bpmn.elements().filter((each) => is(each, "bpmn:SubProcess"));
  const owners = [bpmn.process().object, ...subprocesses.map((each) => each.businessObject)];
  return Object.fromEntries(owners.flatMap(declaredIn).map((each) => [idOf(each), each.attributes.type ?? "any"]));
}

export function declare(id: string, type = "any", { element, object } = bpmn.process()): void {
  if (!id || Object.hasOwn(variables(), id)) return;
  bpmn.editExtensions(element, object, (extensions) => {
    const block = first(extensions, "variables") ?? add(extensions, make("variables", { version: "v1" }));
    add(block, make("inputOutput", { id, name: id, type }));
  });
}

export function undeclare(id: string, { element, object } = bpmn.process()): void {
  bpmn.editExtensions(element, object, (extensions) => {
    for (const block of all(extensions, "variables")) {
      remove(
        block,
        all(block, ...DECLARATIONS).find((each) => idOf(each) === id),
      );
    }
  });
}
