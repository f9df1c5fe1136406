import { render } from "preact";
import { signIn } from "./api";
import { declareOutputsOfNewSteps } from "./bpmn/drawing";
import { bpmn } from "./bpmn/editor";
import { showMarkings } from "./bpmn/markings";
import { dmn } from "./dmn";
import { capture, draft, edited, hasKeptEdits, isUnsaved, lookAtDisk, open, save } from "./session";
import { loadProject, project, report } from "./state";
import { App } from "./views/App";

bpmn.onEdit = dmn.onEdit = edited;
declareOutputsOfNewSteps();
showMarkings();

addEventListener("keydown", (event) => {
  if ((event.ctrlKey || event.metaKey) && event.key === "s") {
    event.preventDefault();
    void save();
  }
});
addEventListener("beforeunload", (event) => {
  if (draft.value && isUnsaved(draft.value) && !hasKeptEdits(draft.value.path)) event.preventDefault();
  void capture();
});
// A new link that is pasted into this tab differs only in its fragment, so the browser loads nothing.
addEventListener("hashchange", () => location.reload());

await signIn();
await loadProject().catch(report);
render(<App />, document.body);

if (project.value) {
  const files = project.value.files.filter((file) => file.exists);
  const first = files.find((file) => file.role === "performer") ?? files[0];
  const path = new URLSearchParams(location.search).get("file") ?? first?.path;
  if (path) await open(path);
  if (path && hasKeptEdits(path)) await lookAtDisk();
  addEventListener("focus", lookAtDisk);
}
