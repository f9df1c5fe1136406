/** dmn-js, which is loaded when the first decision file is opened. */

import { signal } from "@preact/signals";

const MODEL = /https?:\/\/www\.omg\.org\/spec\/DMN\/\d{8}\/(?:MODEL\/|dmn\.xsd)/;
const INTERCHANGE = /https?:\/\/www\.omg\.org\/spec\/DMN\/\d{8}\/DMNDI\//;
/** dmn-js reads only DMN 1.3. Other versions write tables in the same way, under their own namespaces. */
const READABLE: [RegExp, string][] = [
  [MODEL, "https://www.omg.org/spec/DMN/20191111/MODEL/"],
  [INTERCHANGE, "https://www.omg.org/spec/DMN/20191111/DMNDI/"],
];

interface View {
  id: string;
  name?: string;
  type: string;
}

class DecisionEditor {
  readonly container = Object.assign(document.createElement("div"), { className: "decisions" });
  readonly views = signal<View[]>([]);
  readonly active = signal<View | null>(null);
  onEdit = () => {};
  private modeler: Untyped;
  private namespaces: [readable: string, written: string][] = [];

  async load(text: string): Promise<void> {
    this.modeler ??= await this.start();
    this.namespaces = READABLE.map(([pattern, readable]) => [readable, text.match(pattern)?.[0] ?? readable]);
    const readable = this.namespaces.reduce((each, [ours, theirs]) => each.replaceAll(theirs, ours), text);
    await this.modeler.importXML(readable, { open: false });
    const views: View[] = this.modeler.getViews();
    const first = views.find((view) => view.type === "decisionTable") ?? views[0];
    if (!first) throw new Error("The file holds no decision.");
    await this.show(first);
  }

  async xml(): Promise<string> {
    const { xml } = await this.modeler.saveXML({ format: true });
    return this.namespaces.reduce((each, [ours, theirs]) => each.replaceAll(ours, theirs), xml as string);
  }

  show(view: View): Promise<void> {
    return this.modeler.open(view);
  }

  undo(): void {
    this.modeler.getActiveViewer().get("commandStack").undo();
  }

  redo(): void {
    this.modeler.getActiveViewer().get("commandStack").redo();
  }

  private async start(): Promise<Untyped> {
    document.head.prepend(Object.assign(document.createElement("link"), { rel: "stylesheet", href: "dmn.css" }));
    const { default: Modeler } = await import("dmn-js/lib/Modeler");
    const colours = { defaultFillColor: "var(--card)", defaultStrokeColor: "var(--line)" };
    const modeler = new Modeler({ container: this.container, drd: { drdRenderer: colours } });
    modeler.on("viewer.created", ({ viewer }: Untyped) => viewer.on("commandStack.changed", () => this.onEdit()));
    modeler.on("views.changed", ({ views, activeView }: Untyped) => {
      this.views.value = views;
      this.active.value = activeView;
    });
    return modeler;
  }
}

export const dmn = new DecisionEditor();

export function newDecision(id: string): string {
  return `<?xml version="1.0" encoding="UTF-8"?>
<definitions xmlns="https://www.omg.org/spec/DMN/20191111/MODEL/" id="${id}_definitions" name="${id}" namespace="urn:maestro-queues:${id}">
  <decision id="${id}" name="${id}">
    <decisionTable id="${id}_table" hitPolicy="FIRST">
      <input id="${id}_input" label="Amount">
        <inputExpression id="${id}_amount" typeRef="number">
          <text>amount</text>
        </inputExpression>
      </input>
      <output id="${id}_output" name="result" typeRef="string" />
    </decisionTable>
  </decision>
</definitions>
`;
}
