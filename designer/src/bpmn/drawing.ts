/** Turns a palette entry into shapes, and puts them in the diagram. */

import { is, isAny } from "bpmn-js/lib/util/ModelUtil";
import { checked } from "../state";
import type { PaletteEntry } from "../types";
import { bpmn, type Element } from "./editor";
import { declare, namedRow, rowsIn, rowsOf, setRowValue } from "./rows";
import { toGeneric, UIPATH } from "./xml";

const BPMN = "http://www.omg.org/spec/BPMN/20100524/MODEL";
const GAP = 50;
const ROW_HEIGHT = 80;
const SCOPE_HEIGHT = 170;

/** The first is the entry's own shape. Any others are inside it. */
export async function shapesOf(entry: PaletteEntry): Promise<[Element, ...Element[]]> {
  const id = bpmn.freeId(entry.key.replace(/\W+/g, "_"));
  const node = entry.xml.replaceAll("{id}", id).replaceAll("{varId}", `${id}_result`);
  const text = `<bpmn:definitions xmlns:bpmn="${BPMN}" xmlns:uipath="${UIPATH}"><bpmn:process>${node}</bpmn:process></bpmn:definitions>`;
  const { rootElement } = await bpmn.get("moddle").fromXML(text);
  const object = rootElement.rootElements[0].flowElements[0];
  const held: Untyped[] = object.flowElements?.splice(0) ?? [];
  if (checked.value?.role !== "dispatcher") addOneItem(entry, object);
  const shape = shapeOf(object, is(object, "bpmn:SubProcess") ? { isExpanded: true, x: 0, y: 0 } : {});
  return [shape, ...inside(shape, held)];
}

function shapeOf(object: Untyped, attributes: object): Element {
  for (const key of Object.keys(object.$attrs)) if (key.startsWith("xmlns")) delete object.$attrs[key];
  for (const definition of object.eventDefinitions ?? []) definition.id = undefined;
  Object.assign(object, { id: bpmn.freeId(object.id), $parent: undefined, incoming: [], outgoing: [] });
  return bpmn.get("elementFactory").createShape({ type: object.$type, businessObject: object, ...attributes });
}

/** A template adds a dispatcher's list. Anywhere else, one item is the likelier wish. */
function addOneItem(entry: PaletteEntry, object: Untyped): void {
  const data = entry.fields.find((field) => field.place === "input");
  const extensions = bpmn.extensions(object);
  const row = data && namedRow(rowsIn(extensions, "input"), [data.name]);
  if (row?.attributes.value !== "=vars.sourceItems" || !entry.fields.some((field) => field.place === "body")) return;
  if (entry.type?.includes("Bulk")) return;
  setRowValue(row, JSON.stringify({ Reference: "=metadata.QueueItem.Reference", SpecificContent: {} }));
  const holder = object.extensionElements;
  holder.values = extensions.children.map((each) => toGeneric(bpmn.get("moddle"), each, holder));
}

/** A subprocess's nodes, in one row. */
function inside(parent: Element, held: Untyped[]): Element[] {
  const shapes = new Map<Untyped, Element>();
  const y = SCOPE_HEIGHT / 2 + 5;
  let x = GAP;
  for (const object of held.filter((each) => is(each, "bpmn:FlowNode"))) {
    const shape = shapeOf(object, { parent });
    shapes.set(object, Object.assign(shape, { x, y: y - shape.height / 2 }));
    x += shape.width + GAP;
  }
  if (shapes.size > 1) Object.assign(parent, { width: x, height: SCOPE_HEIGHT });
  const flows = held
    .filter((each) => is(each, "bpmn:SequenceFlow"))
    .map((flow) => {
      const [source, target] = [shapes.get(flow.sourceRef), shapes.get(flow.targetRef)];
      const waypoints = [
        { x: source?.x + source?.width, y },
        { x: target?.x, y },
      ];
      return bpmn.get("elementFactory").createConnection({ type: flow.$type, source, target, waypoints, parent });
    });
  return [...shapes.values(), ...flows];
}

/** However a step arrives, by the palette or by pasting, the variables that it sets are declared with it. */
export function declareOutputsOfNewSteps(): void {
  bpmn.get("eventBus").on("commandStack.shape.create.postExecuted", ({ context }: Untyped) => {
    if (context.shape.labelTarget) return;
    for (const { attributes } of rowsOf(context.shape, "output")) declare(attributes.var ?? "", attributes.type);
  });
}

/** What a click on an entry would do with this selection. Null means that the user must place it. */
export function placement(entry: PaletteEntry, selected: Element | undefined): ((shapes: Element[]) => void) | null {
  if (entry.xml.includes("triggeredByEvent")) return putBelow;
  if (!selected || ["startEvent", "subProcess"].includes(entry.element)) return null;
  const single = (place: (shape: Element) => void) => (shapes: Element[]) => shapes[0] && place(shapes[0]);
  if (entry.element === "boundaryEvent") return isStep(selected) ? single((shape) => attach(selected, shape)) : null;
  if (!canBeFollowed(selected)) return null;
  const [flow] = is(selected, "bpmn:SequenceFlow")
    ? [selected]
    : is(selected, "bpmn:Gateway")
      ? []
      : flowsFrom(selected);
  if (!flow) return single((shape) => append(selected, shape));
  return entry.element === "endEvent" ? null : single((shape) => insert(flow, shape));
}

const isStep = (element: Element) => is(element, "bpmn:Activity") && !element.businessObject.triggeredByEvent;

export const canBeFollowed = (element: Element) =>
  isStep(element) ||
  (isAny(element, ["bpmn:SequenceFlow", "bpmn:Gateway", "bpmn:Event"]) && !is(element, "bpmn:EndEvent"));

export const flowsFrom = (element: Element) => element.outgoing.filter((each) => is(each, "bpmn:SequenceFlow"));

export function append(source: Element, shape: Element): void {
  if (source.host) branchBelow(source, shape);
  else bpmn.get("autoPlace").append(source, shape);
  // bpmn-js would now edit the name on the canvas, while the panel has a field for it.
  bpmn.get("directEditing").cancel();
}

/** A boundary event's path gets a row of its own, under the others and above the event subprocesses. */
function branchBelow(event: Element, shape: Element): void {
  const beside: Element[] = event.parent?.children.filter((each: Element) => !each.waypoints && !is(each, "bpmn:Lane"));
  const nets = beside.filter((each) => each.businessObject.triggeredByEvent && each.y > event.y);
  const inTheWay = beside.filter((each) => !nets.includes(each) && each.x + each.width > event.x);
  const y = Math.max(...inTheWay.map((each) => each.y + each.height)) + GAP / 2 + ROW_HEIGHT / 2;
  // An end leaves room for the mark that will have to come before it.
  const x = event.x + event.width / 2 + (is(shape, "bpmn:EndEvent") ? 5 * GAP : GAP) + shape.width / 2;
  const lacking = y + ROW_HEIGHT / 2 + GAP - Math.min(...nets.map((each) => each.y));
  bpmn.together(() => {
    if (lacking > 0) bpmn.get("modeling").moveElements(nets, { x: 0, y: lacking });
    bpmn.get("modeling").appendShape(event, shape, { x, y }, event.parent);
  });
}

function attach(host: Element, shape: Element): void {
  const position = { x: host.x + host.width - 20 - 40 * host.attachers.length, y: host.y + host.height };
  bpmn.get("modeling").createShape(shape, position, host, { attach: true });
}

/** On the flow's last stretch from left to right, which is first made long enough. */
export function insert(flow: Element, shape: Element): void {
  const points: { x: number; y: number }[] = flow.waypoints;
  const stretches = points.slice(1).map((to, index) => ({ from: points[index] ?? to, to }));
  const level = stretches.findLast(({ from, to }) => Math.abs(from.y - to.y) < 2 && to.x > from.x);
  const { from, to } = level ?? stretches[Math.floor(stretches.length / 2)] ?? { from: flow.source, to: flow.target };
  const label = level && flow.labels[0];
  const forLabel = label ? label.width : 0;
  const lacking = level ? Math.max(0, Math.round(forLabel + shape.width + 2 * GAP - (to.x - from.x))) : 0;
  const position = { x: Math.round((from.x + forLabel + to.x + lacking) / 2), y: Math.round((from.y + to.y) / 2) };
  bpmn.together(() => {
    if (lacking) makeRoom(flow, to.x - 1, lacking);
    bpmn.get("modeling").createShape(shape, position, flow);
    const overlap = label ? label.x + label.width + GAP / 3 - shape.x : 0;
    if (overlap > 0) bpmn.get("modeling").moveShape(label, { x: -Math.round(overlap), y: 0 });
  });
}

/** Moves what lies right of `x`, and widens what holds the flow. */
function makeRoom(flow: Element, x: number, width: number): void {
  const holders: Element[] = [];
  for (let each = flow.parent; each; each = each.parent) holders.push(each);
  const within = (each: Element): Element[] => [each, ...(each.children ?? []).flatMap(within)];
  const beside: Element[] = holders.flatMap((holder) => holder.children).filter((each) => !holders.includes(each));
  const anchor = (each: Element): Element =>
    each.labelTarget ? anchor(each.labelTarget) : (each.source ?? each.host ?? each);
  const moving = beside.filter((each) => anchor(each).x >= x).flatMap(within);
  const lanes = beside.filter((each) => is(each, "bpmn:Lane")).flatMap(within);
  const growing = [...holders.filter((each) => each.parent), ...lanes];
  const shapes = moving.filter((each) => !each.waypoints);
  bpmn.get("modeling").createSpace(shapes, growing, { x: width, y: 0 }, "e", x);
}

export function putBelow(shapes: Element[]): void {
  const holder = bpmn.process().element;
  const drawn: Element[] = holder.children.filter((each: Element) => !each.waypoints && !is(each, "bpmn:Lane"));
  const left = drawn.length ? Math.min(...drawn.map((each) => each.x)) : 100;
  const bottom = Math.max(0, ...drawn.map((each) => each.y + each.height));
  const position = { x: left + shapes[0]?.width / 2, y: bottom + GAP + shapes[0]?.height / 2 };
  bpmn.together(() => {
    const lacking = position.y + shapes[0]?.height / 2 + GAP / 2 - (holder.y + holder.height);
    const { x, y, width, height } = holder;
    if (holder.parent && lacking > 0)
      bpmn.get("modeling").resizeLane(holder, { x, y, width, height: height + lacking });
    bpmn.get("modeling").createElements(shapes, position, holder);
  });
}
