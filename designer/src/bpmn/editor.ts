/** bpmn-js, and the few ways in which the panel changes its model. Every change can be undone. */

import { signal } from "@preact/signals";
import Modeler from "bpmn-js/lib/Modeler";
import { is } from "bpmn-js/lib/util/ModelUtil";
import { isGeneric, toGeneric, toXml, UIPATH, type Xml } from "./xml";

/** A shape, a flow or a label on the canvas. Its further properties depend on which. */
export interface Element {
  id: string;
  type: string;
  /** The BPMN element that it draws. */
  businessObject: Untyped;
  parent?: Element;
  labelTarget?: Element;
  labels: Element[];
  incoming: Element[];
  outgoing: Element[];
  [property: string]: Untyped;
}

const AFTER_BPMN_JS = 500;
const BEFORE_BPMN_JS = 1500;
const FIT_MARGIN = 40;

class DiagramEditor {
  readonly container = Object.assign(document.createElement("div"), { className: "canvas" });
  private readonly revision = signal(0);
  readonly selection = signal<Element[]>([]);
  onEdit = () => {};
  private readonly modeler = new Modeler({
    container: this.container,
    bpmnRenderer: {
      defaultFillColor: "var(--card)",
      defaultStrokeColor: "var(--line)",
      defaultLabelColor: "var(--text)",
    },
    additionalModules: [{ paletteProvider: ["value", null] }],
  });

  constructor() {
    this.get("commandStack").register("together", { preExecute: (context: { work(): void }) => context.work() });
    this.modeler.on("commandStack.changed", ({ trigger }: Untyped) => {
      if (trigger === "clear") return;
      this.revision.value += 1;
      this.onEdit();
    });
    this.modeler.on("selection.changed", ({ newSelection }: Untyped) => {
      this.selection.value = newSelection.map((each: Element) => each.labelTarget ?? each);
    });
    new ResizeObserver(() => this.get("canvas").resized()).observe(this.container);
    this.copyExtensions();
  }

  /** A view that reads the model calls this, and is then drawn again after each change. */
  follow(): void {
    void this.revision.value;
  }

  get(service: string): Untyped {
    return this.modeler.get(service);
  }

  async load(text: string): Promise<void> {
    this.selection.value = [];
    await this.modeler.importXML(text);
    const declared = this.definitions().$attrs;
    if (!Object.values(declared).includes(UIPATH)) declared["xmlns:uipath"] = UIPATH;
    this.revision.value += 1;
  }

  async xml(): Promise<string> {
    return (await this.modeler.saveXML({ format: true })).xml ?? "";
  }

  definitions(): Untyped {
    return this.modeler.getDefinitions();
  }

  elements(): Element[] {
    return this.get("elementRegistry").filter((each: Element) => !each.labelTarget);
  }

  /** A step of a called diagram has the id `call/step`, and is found as its call. */
  find(id: string | null): Element | undefined {
    return id ? this.get("elementRegistry").get(id.split("/")[0]) : undefined;
  }

  /** The process that runs, and the element that stands for it: the canvas or its pool. */
  process(): { element: Element; object: Untyped } {
    const processes = this.definitions().rootElements.filter((each: Untyped) => is(each, "bpmn:Process"));
    const drawn = processes.filter((each: Untyped) => each.flowElements?.length);
    const object = drawn.find((each: Untyped) => each.isExecutable) ?? drawn[0] ?? processes[0];
    const pool = this.elements().find((each) => each.businessObject?.processRef === object);
    return { element: pool ?? this.find(object.id) ?? this.get("canvas").getRootElement(), object };
  }

  /** Several changes, which are undone as one. */
  together(work: () => void): void {
    this.get("commandStack").execute("together", { work });
  }

  undo(): void {
    this.get("commandStack").undo();
  }

  redo(): void {
    this.get("commandStack").redo();
  }

  set(element: Element, properties: object, object: Untyped = element.businessObject): void {
    if (object === element.businessObject) this.get("modeling").updateProperties(element, properties);
    else this.get("modeling").updateModdleProperties(element, object, properties);
  }

  make(type: string, parent: Untyped, properties: object = {}): Untyped {
    return Object.assign(this.get("bpmnFactory").create(type, properties), { $parent: parent });
  }

  /** Sets a property that holds an expression, such as a flow's condition. Empty text removes it. */
  setExpression(element: Element, object: Untyped, property: string, body: string): void {
    this.set(element, { [property]: body ? this.make("bpmn:FormalExpression", object, { body }) : undefined }, object);
  }

  /** A copy of an object's extension elements, as the children of one tree. */
  extensions(object: Untyped): Xml {
    const children = (object?.extensionElements?.values ?? []).filter(isGeneric).map(toXml);
    return { name: "", uri: "", attributes: {}, children };
  }

  editExtensions(element: Element, object: Untyped, change: (extensions: Xml) => void): void {
    const extensions = this.extensions(object);
    change(extensions);
    const holder = this.make("bpmn:ExtensionElements", object);
    holder.values = [
      ...extensions.children.map((each) => toGeneric(this.get("moddle"), each, holder)),
      ...(object.extensionElements?.values ?? []).filter((each: Untyped) => !isGeneric(each)),
    ];
    this.set(element, { extensionElements: holder.values.length ? holder : undefined }, object);
  }

  isTaken(id: string): boolean {
    return Boolean(this.get("moddle").ids.assigned(id) || this.find(id));
  }

  /** `set_failed`, or else `set_failed_2`, which is still a mark. */
  freeId(wanted: string): string {
    const stem = wanted.replace(/_\d+$/, "");
    let id = stem;
    for (let number = 2; this.isTaken(id); number += 1) id = `${stem}_${number}`;
    return id;
  }

  select(element: Element | undefined): void {
    this.get("selection").select(element?.parent ? element : null);
    if (element?.parent) this.get("canvas").scrollToElement(element, FIT_MARGIN);
  }

  fit(): void {
    const canvas = this.get("canvas");
    canvas.resized();
    const { inner, outer } = canvas.viewbox();
    const room = (side: "width" | "height") => (outer[side] - 2 * FIT_MARGIN) / inner[side];
    const scale = Math.min(1, room("width"), room("height"));
    if (!(scale > 0)) return;
    const [width, height] = [outer.width / scale, outer.height / scale];
    canvas.viewbox({ x: inner.x + (inner.width - width) / 2, y: inner.y + (inner.height - height) / 2, width, height });
  }

  /** Left alone, bpmn-js copies only the elements and attributes that it has a descriptor for. */
  private copyExtensions(): void {
    this.modeler.on("moddleCopy.canCopyProperty", BEFORE_BPMN_JS, ({ property, parent }: Untyped) =>
      isGeneric(property) ? toGeneric(this.get("moddle"), toXml(property), parent) : undefined,
    );
    this.modeler.on("moddleCopy.canCopyProperties", BEFORE_BPMN_JS, ({ sourceElement, targetElement }: Untyped) => {
      Object.assign(targetElement.$attrs, sourceElement.$attrs);
    });
    // A step may be a mark by its id alone, so a copy's id is made from it.
    this.modeler.on("copyPaste.pasteElement", AFTER_BPMN_JS, ({ descriptor }: Untyped) => {
      const object = descriptor.businessObject;
      if (descriptor.labelTarget || !is(object, "bpmn:Task") || object.id === descriptor.id) return;
      object.id = this.freeId(descriptor.id);
      this.get("moddle").ids.claim(object.id, object);
    });
  }
}

export const bpmn = new DiagramEditor();

export function labelOf(element: Element | undefined): string {
  return element?.businessObject.name || element?.id || "";
}
