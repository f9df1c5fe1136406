import { useState } from "preact/hooks";
import { canBeFollowed, placement, shapesOf } from "../bpmn/drawing";
import { bpmn, labelOf } from "../bpmn/editor";
import { entries, iconOf } from "../bpmn/entries";
import { report, tab } from "../state";
import type { PaletteEntry } from "../types";

const TOOLS: [label: string, icon: string, start: (event: Event) => void][] = [
  ["Move the canvas", "hand-tool", (event) => bpmn.get("handTool").activateHand(event)],
  ["Select an area", "lasso-tool", (event) => bpmn.get("lassoTool").activateSelection(event)],
  ["Make or remove room", "space-tool", (event) => bpmn.get("spaceTool").activateSelection(event)],
  ["Connect", "connection-multi", (event) => bpmn.get("globalConnect").start(event)],
];

export function Palette() {
  const [search, setSearch] = useState("");
  bpmn.follow();
  const selected = bpmn.selection.value.length === 1 ? bpmn.selection.value[0] : undefined;
  const matches = (entry: PaletteEntry) =>
    [entry.label, entry.description, ...entry.keywords].join(" ").toLowerCase().includes(search.trim().toLowerCase());
  const found = entries().filter(matches);

  async function draw(event: Event, entry: PaletteEntry) {
    event.preventDefault();
    const place = event.type === "click" ? placement(entry, selected) : null;
    const shapes = await shapesOf(entry);
    tab.value = "properties";
    if (!place) return bpmn.get("create").start(event, shapes);
    place(shapes);
    bpmn.select(shapes[0]);
    bpmn.get("canvas").focus();
  }

  const place = selected?.waypoints ? "on the selected flow" : `after '${labelOf(selected)}'`;
  return (
    <nav class="palette" aria-label="Palette">
      <div class="tools">
        {TOOLS.map(([label, icon, start]) => (
          <button
            type="button"
            key={icon}
            class={`quiet bpmn-icon-${icon}`}
            title={label}
            aria-label={label}
            onClick={start}
          />
        ))}
      </div>
      <input
        type="search"
        aria-label="Find a step"
        placeholder="Find a step"
        value={search}
        onInput={(event) => setSearch(event.currentTarget.value)}
      />
      <div class="entries">
        {[...new Set(found.map((entry) => entry.group))].map((group) => (
          <section key={group}>
            <h3>{group}</h3>
            {found
              .filter((entry) => entry.group === group)
              .map((entry) => (
                <button
                  type="button"
                  key={entry.key}
                  draggable
                  title={entry.description}
                  onClick={(event) => draw(event, entry).catch(report)}
                  onDragStart={(event) => draw(event, entry).catch(report)}
                >
                  <i class={`${iconOf(entry)} ${entry.mark ?? ""}`} aria-hidden="true" />
                  {entry.label}
                </button>
              ))}
          </section>
        ))}
      </div>
      <small class="hint">
        {selected && canBeFollowed(selected)
          ? `Click one to add it ${place}.`
          : "Drag one in, or select a step and click one."}
      </small>
    </nav>
  );
}
