import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { bpmn } from "../bpmn/editor";
import { dmn } from "../dmn";
import { Properties } from "../panel/Properties";
import { changedOnDisk, discard, download, draft, hasKeptEdits, isDecision, isUnsaved, open, save } from "../session";
import { checked, notice, project, tab } from "../state";
import { Findings } from "./Findings";
import { NewFile } from "./NewFile";
import { Palette } from "./Palette";
import { TryIt } from "./TryIt";

export function App() {
  /** The name that the dialog for a new file starts with, while it is open. */
  const [creating, setCreating] = useState<string | null>(null);
  const path = draft.value?.path;
  const missing = project.value?.files.filter((file) => !file.exists) ?? [];
  return (
    <>
      <Bar onNew={setCreating} />
      {notice.value && (
        <div class="banner error" role="alert">
          <span>{notice.value}</span>
          <button
            type="button"
            class="quiet"
            aria-label="Dismiss"
            onClick={() => {
              notice.value = "";
            }}
          >
            ×
          </button>
        </div>
      )}
      {checked.value?.isPython && (
        <div class="banner warning">
          This diagram runs as Python, so the designer shows and checks it, but does not save or try it.
        </div>
      )}
      {changedOnDisk.value && (
        <div class="banner warning" role="alert">
          <span>{path} has changed on disk since you opened it. It will not be overwritten.</span>
          <button type="button" onClick={download}>
            Download mine
          </button>
          <button type="button" onClick={discard}>
            Discard mine, and load it
          </button>
        </div>
      )}
      {path && (isDecision(path) ? <Decisions key={path} /> : <Diagram key={path} />)}
      {!path && project.value && (
        <main class="welcome">
          <h1>Draw a diagram</h1>
          <p>It starts from the pattern, and the validator checks it as you draw.</p>
          <div class="buttons">
            {missing.map((file) => (
              <button type="button" class="primary" key={file.path} onClick={() => setCreating(file.path)}>
                Create {file.path}
              </button>
            ))}
            <button type="button" onClick={() => setCreating("")}>
              New diagram
            </button>
          </div>
        </main>
      )}
      {creating !== null && <NewFile name={creating} onClose={() => setCreating(null)} />}
    </>
  );
}

function Bar({ onNew }: { onNew(name: string): void }) {
  const current = draft.value;
  const files = project.value?.files ?? [];
  const editor = current && isDecision(current.path) ? dmn : bpmn;
  const choose = (path: string) => (files.find((file) => file.path === path)?.exists ? open(path) : onNew(path));
  return (
    <header class="bar">
      <img src="logo.svg" alt="" width="24" height="24" />
      <strong>{project.value?.name ?? "Designer"}</strong>
      {files.length > 0 && (
        <select
          aria-label="File"
          value={current?.path ?? ""}
          onChange={({ currentTarget }) => {
            void choose(currentTarget.value);
            currentTarget.value = current?.path ?? "";
          }}
        >
          {!current && <option value="">Choose a file</option>}
          {files.map((file) => (
            <option key={file.path} value={file.path}>
              {file.path}
              {!file.exists ? " (create)" : hasKeptEdits(file.path) ? " •" : ""}
            </option>
          ))}
        </select>
      )}
      {project.value && (
        <button type="button" onClick={() => onNew("")}>
          New
        </button>
      )}
      <span class="space" />
      {current && (
        <>
          <span class="state" role="status">
            {isUnsaved(current) ? "Unsaved changes" : "Saved"}
          </span>
          <button type="button" class="quiet" onClick={() => editor.undo()}>
            Undo
          </button>
          <button type="button" class="quiet" onClick={() => editor.redo()}>
            Redo
          </button>
          <button
            type="button"
            class="quiet"
            disabled={!isUnsaved(current)}
            onClick={() => confirm("Discard your unsaved changes?") && discard()}
          >
            Revert
          </button>
          <button type="button" class="primary" title="Ctrl+S" onClick={save}>
            Save
          </button>
        </>
      )}
    </header>
  );
}

/** Shows an element that a modeler owns. */
function Mounted({ element, onShown }: { element: HTMLElement; onShown?(): void }) {
  const holder = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    holder.current?.append(element);
    onShown?.();
  }, [element]);
  return <div class="mounted" ref={holder} />;
}

function Diagram() {
  const zoom = (step: number) => bpmn.get("zoomScroll").stepZoom(step);
  return (
    <main class="diagram">
      <Palette />
      <div class="middle">
        <div class="sheet">
          <Mounted element={bpmn.container} onShown={() => bpmn.fit()} />
          <div class="zoom">
            <button type="button" aria-label="Zoom out" onClick={() => zoom(-1)}>
              −
            </button>
            <button type="button" onClick={() => bpmn.fit()}>
              Fit
            </button>
            <button type="button" aria-label="Zoom in" onClick={() => zoom(1)}>
              +
            </button>
          </div>
        </div>
        <Findings />
      </div>
      <aside class="panel">
        <div class="tabs" role="tablist">
          {(["properties", "try"] as const).map((each) => (
            <button
              type="button"
              role="tab"
              key={each}
              aria-selected={tab.value === each}
              onClick={() => {
                tab.value = each;
              }}
            >
              {each === "try" ? "Try it" : "Properties"}
            </button>
          ))}
        </div>
        <div class="page" hidden={tab.value !== "properties"}>
          <Properties />
        </div>
        <div class="page" hidden={tab.value !== "try"}>
          <TryIt />
        </div>
      </aside>
    </main>
  );
}

function Decisions() {
  return (
    <main class="tables">
      <div class="tabs" role="tablist">
        {dmn.views.value.map((view) => (
          <button
            type="button"
            role="tab"
            key={view.id}
            aria-selected={view.id === dmn.active.value?.id}
            onClick={() => dmn.show(view)}
          >
            {view.type === "drd" ? "Requirements" : view.name || view.id}
          </button>
        ))}
      </div>
      <Mounted element={dmn.container} />
    </main>
  );
}
