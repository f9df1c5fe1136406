// The pages work without this file. It adds live updates, shortcuts and the upload's preview.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const one = (selector, root = document) => root.querySelector(selector);
const parse = (text) => new DOMParser().parseFromString(text, "text/html");
const on = (type, selector, act) =>
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) act(target, event);
  });

// The server keeps a pending notice for the next page that is really shown.
const IN_BACKGROUND = { "X-Background": "1" };

// Live regions

const shown = new Map(all("[data-live]").map((region) => [region.id, region.innerHTML]));
const SCROLLERS = ".scroll, .canvas, pre, nav";

// A row must not give way to another under a pointer that is on its way to it.
const AIMING_MS = 1500;
let pointerMoved = -Infinity;
document.addEventListener("pointermove", () => (pointerMoved = performance.now()));

function inUse(region) {
  const selection = getSelection();
  return (
    (one("table:hover", region) && performance.now() - pointerMoved < AIMING_MS) ||
    one(":active, :focus-visible, .menu[open], [type=checkbox]:checked", region) ||
    (region.matches("[data-still-while-open]") && one("details[open]", region)) ||
    (!selection.isCollapsed && region.contains(selection.anchorNode))
  );
}

// A log entry is known by its id, since new ones shift it. Anything else is known by its place among the rest.
function disclosures(region) {
  let place = 0;
  return all("details", region).map((each) => [each.dataset.entry ?? place++, each]);
}

function replace(region, fresh) {
  const offsets = all(SCROLLERS, region).map((each) => [each.scrollLeft, each.scrollTop]);
  const opened = new Map(disclosures(region).map(([key, each]) => [key, each.open]));
  const focus = one("[data-focus]", region)?.dataset.focus;
  shown.set(region.id, fresh.innerHTML);
  region.replaceChildren(...fresh.childNodes);
  for (const [key, each] of disclosures(region)) each.open = opened.get(key) ?? each.open;
  if (region.matches("[data-outdates-notice]")) one("#notice")?.remove();
  all(SCROLLERS, region).forEach((each, index) => each.scrollTo(...(offsets[index] ?? [0, 0])));
  if (one("[data-focus]", region)?.dataset.focus !== focus) showFocus();
  showTicks();
}

async function refresh() {
  const began = performance.now();
  if (!document.hidden) {
    try {
      const response = await fetch(location.href, { headers: IN_BACKGROUND });
      if (new URL(response.url).pathname === "/sign-in") return location.reload();
      if (!response.ok) throw new Error(response.statusText);
      const page = parse(await response.text());
      let behind = false;
      for (const region of all("[data-live]")) {
        const fresh = page.getElementById(region.id);
        if (!fresh || fresh.innerHTML === shown.get(region.id)) continue;
        if (inUse(region)) behind = true;
        else replace(region, fresh);
      }
      one("#stale").hidden = true;
      one("#held").hidden = !behind;
      if (!behind) document.body.dataset.refresh = page.body.dataset.refresh ?? "";
    } catch {
      one("#stale").hidden = false;
    }
  }
  // A server that answers slowly is asked less often.
  schedule(10 * (performance.now() - began));
}

function schedule(atLeast = 0) {
  const seconds = Number(document.body.dataset.refresh);
  if (seconds) setTimeout(refresh, Math.max(1000 * seconds, Math.min(atLeast, 30000)));
}
schedule();

// Forms

on("submit", "form[method=post]", (form, event) => {
  if (event.submitter?.matches("[data-download]")) return;
  if (form.ariaBusy) return event.preventDefault();
  form.ariaBusy = "true";
  if (form.dataset.into) {
    event.preventDefault();
    submitInPlace(form, event.submitter);
  }
});
addEventListener("pageshow", () => all("form").forEach((form) => (form.ariaBusy = null)));

// The chosen file stays in its field, so what was previewed is what gets added.
async function submitInPlace(form, submitter) {
  const region = document.getElementById(form.dataset.into);
  const body = new FormData(form, submitter);
  const before = [...region.childNodes];
  form.inert = true;
  region.textContent = "Reading the file…";
  try {
    const response = await fetch(form.action, { method: "POST", body, headers: IN_BACKGROUND });
    if (response.redirected) return location.assign(response.url);
    const page = parse(await response.text());
    region.replaceChildren(...(page.getElementById(region.id) ?? one("main", page)).childNodes);
    region.focus();
  } catch {
    // A browser will not send a file that has changed on disk since it was chosen.
    const field = one("[type=file]", form);
    const readable = await field.files[0]?.slice(0, 1).arrayBuffer().catch(() => null);
    const notice = Object.assign(document.createElement("p"), { role: "alert" });
    if (readable) {
      // The preview stays, with its key, so that pressing Add again cannot add the rows twice.
      notice.textContent = "No answer came. The file may be too large, or the server down. It is safe to try again.";
      region.replaceChildren(notice, ...before.filter((each) => each.role !== "alert"));
    } else {
      notice.textContent = "The file has changed since it was chosen. Choose it again.";
      region.replaceChildren(notice);
      field.value = "";
    }
  }
  form.inert = false;
  form.ariaBusy = null;
}
on("input", "form[data-into]", (form) => document.getElementById(form.dataset.into).replaceChildren());

// Ticks belong to a list, whichever of its pages is shown. They last until another list is ticked, or a form is sent.

function listName() {
  const conditions = [...new URLSearchParams(location.search)];
  return JSON.stringify([location.pathname, conditions.filter(([key]) => !["before", "after", "count"].includes(key))]);
}

function ticks() {
  const kept = JSON.parse(sessionStorage.getItem("ticks"));
  return new Set(kept?.list === listName() ? kept.ids : []);
}

function showTicks() {
  const ids = ticks();
  for (const form of all("form[data-picking]")) {
    const boxes = all("[type=checkbox][name=id]", form);
    boxes.forEach((box) => (box.checked = ids.has(box.value)));
    all("[data-pick-all]", form).forEach((box) => (box.checked = boxes.every((each) => each.checked)));
    all("[data-pick-none]", form).forEach((button) => (button.hidden = !ids.size));
    for (const scope of all("[data-scope]", form)) scope.textContent = ids.size ? `${ids.size} selected` : scope.dataset.scope;
  }
}

on("change", "form[data-picking]", (form, event) => {
  const ids = ticks();
  for (const box of all("[type=checkbox][name=id]", form)) {
    const ticked = event.target.matches("[data-pick-all]") ? event.target.checked : box.checked;
    if (ticked) ids.add(box.value);
    else ids.delete(box.value);
  }
  sessionStorage.setItem("ticks", JSON.stringify({ list: listName(), ids: [...ids] }));
  showTicks();
});
on("formdata", "form[data-picking]", (form, { formData }) => {
  for (const id of ticks()) if (!formData.getAll("id").includes(id)) formData.append("id", id);
});
on("click", "[data-pick-none]", () => {
  sessionStorage.removeItem("ticks");
  showTicks();
});
on("submit", "form[method=post]", () => sessionStorage.removeItem("ticks"));
// After Back, the browser puts its own memory of the boxes back just after this event.
addEventListener("pageshow", () => setTimeout(showTicks));

// Buttons

on("click", "[data-theme-switch]", () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = wanted === system ? "" : wanted;
  document.cookie = `maestro_theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=lax`;
});
on("click", "[data-zoom]", () => document.body.classList.toggle("zoomed"));
on("click", "[data-keys]", () => one("#keys").showModal());
document.addEventListener("click", (event) =>
  all(".menu[open]").forEach((menu) => (menu.open = menu.contains(event.target))),
);

// On a narrow screen, bring what matters into view.
function reveal(target, frame) {
  frame.scrollLeft += target.getBoundingClientRect().x - frame.getBoundingClientRect().x - frame.clientWidth / 3;
}

function showFocus() {
  for (const picture of all(".canvas [data-focus]")) {
    const marked = all(".node:is(.failed, .waiting, .running)", picture);
    // A step inside a collapsed subprocess shows on the subprocess's box.
    const target = marked.find((node) => node.dataset.element === picture.dataset.focus) ?? marked[0];
    if (target) reveal(target, picture.closest(".canvas"));
  }
}
showFocus();
for (const link of all("nav [aria-current]")) reveal(link, link.closest("nav"));

// Keys

let lastKey = "";
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    all(".menu[open]").forEach((menu) => (menu.open = false));
    if (event.target.closest("[role=search]")) event.target.blur();
  }
  const typing = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || !one("#keys")) return;
  const rows = all("main tbody tr").filter((row) => one("a", row));
  const current = rows.indexOf(event.target.closest("tr"));
  const move = (step) => rows[current + step] && one("a", rows[current + step]).focus();
  const keys = {
    "/": () => one("#finder").focus(),
    "?": () => one("#keys").showModal(),
    j: () => move(1),
    k: () => move(-1),
    x: () => rows[current] && one("[name=id]", rows[current])?.click(),
  };
  const link = lastKey === "g" && all("[data-key]").find((each) => each.dataset.key === event.key);
  lastKey = event.key;
  if (link) link.click();
  else if (Object.hasOwn(keys, event.key)) {
    event.preventDefault();
    keys[event.key]();
  }
});
