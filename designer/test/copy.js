// Does to diagrams what another modeler does with `registry moddle`: reads them, copies each step, and writes them.
// Standard input is {descriptor, diagrams}, and standard output the diagrams.
import { readFileSync } from "node:fs";
import ModdleCopy from "bpmn-js/lib/features/copy-paste/ModdleCopy";
import BpmnFactory from "bpmn-js/lib/features/modeling/BpmnFactory";
import { BpmnModdle } from "bpmn-moddle";
import EventBus from "diagram-js/lib/core/EventBus";
import { Ids } from "ids";

const { descriptor, diagrams } = JSON.parse(readFileSync(0, "utf8"));
const moddle = Object.assign(new BpmnModdle({ uipath: descriptor }), { ids: new Ids([32, 36, 1]) });
const factory = new BpmnFactory(moddle);
const copier = new ModdleCopy(new EventBus(), factory, moddle);

const written = [];
for (const text of diagrams) {
  const { rootElement, elementsById } = await moddle.fromXML(text);
  for (const element of Object.values(elementsById).filter((each) => each.$instanceOf("bpmn:FlowNode"))) {
    element.extensionElements = copier.copyElement(element, factory.create(element.$type)).extensionElements;
  }
  written.push((await moddle.toXML(rootElement)).xml);
}
console.log(JSON.stringify(written));
