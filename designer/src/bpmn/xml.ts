/**
 * Extension elements as plain trees.
 *
 * The modeler is given no descriptor for them, since it would then drop whatever the descriptor lacks.
 */

export const UIPATH = "http://uipath.org/schema/bpmn";

export interface Xml {
  name: string;
  uri: string;
  attributes: Record<string, string>;
  text?: string;
  children: Xml[];
}

export const isGeneric = (value: Untyped): boolean => Boolean(value?.$descriptor?.isGeneric);

export function toXml(generic: Untyped): Xml {
  return {
    name: generic.$type,
    uri: generic.$descriptor.ns.uri,
    attributes: Object.fromEntries(Object.entries<string>(generic).filter(([key]) => !key.startsWith("$"))),
    text: generic.$body,
    children: (generic.$children ?? []).map(toXml),
  };
}

export function toGeneric(moddle: Untyped, xml: Xml, parent: Untyped): Untyped {
  const generic = moddle.createAny(xml.name, xml.uri, xml.attributes);
  generic.$parent = parent;
  if (xml.text) generic.$body = xml.text;
  if (xml.children.length) generic.$children = xml.children.map((each) => toGeneric(moddle, each, generic));
  return generic;
}

export function make(tag: string, attributes: Record<string, string> = {}, children: Xml[] = []): Xml {
  return { name: `uipath:${tag}`, uri: UIPATH, attributes, children };
}

export function all(parent: Xml | undefined, ...tags: string[]): Xml[] {
  const wanted = tags.map((tag) => tag.toLowerCase());
  const isWanted = (each: Xml) => each.uri === UIPATH && wanted.includes(each.name.replace(/^.*:/, "").toLowerCase());
  return parent?.children.filter(isWanted) ?? [];
}

export function first(parent: Xml | undefined, ...tags: string[]): Xml | undefined {
  return all(parent, ...tags)[0];
}

/** Adds it after the last child that has one of these tags, or else first. */
export function add(parent: Xml, child: Xml, ...after: string[]): Xml {
  const previous = after.length ? all(parent, ...after).at(-1) : parent.children.at(-1);
  parent.children.splice(previous ? parent.children.indexOf(previous) + 1 : 0, 0, child);
  return child;
}

export function remove(parent: Xml, child: Xml | undefined): void {
  for (const holder of [parent, ...parent.children]) holder.children = holder.children.filter((each) => each !== child);
}

/** An empty value removes the attribute. */
export function setAttribute(xml: Xml | undefined, name: string, value: string): void {
  if (xml && value) xml.attributes[name] = value;
  else delete xml?.attributes[name];
}
