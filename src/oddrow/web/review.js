// The server renders everything. This swaps the panes in, and turns keys and buttons into requests.

const PULSE_MS = 700;
const TYPING_MS = 200;

const one = (selector) => document.querySelector(selector);
const filters = one("#filters");
const note = one("#note");
const ruleDialog = one("#rule");
const undoable = JSON.parse(sessionStorage.getItem(location.pathname) ?? "[]");

let turn = Promise.resolve();
let followsLatest = !location.search; // until the user takes up a case, newer results may replace what is shown
let lastTrouble = "";

/** Actions run one after another, so that each key meets the case that the one before it left open. */
function inTurn(action) {
  turn = turn.then(action).catch((error) => showTrouble(error.message));
  return turn;
}

function showTrouble(message) {
  one("#trouble").textContent = message;
  one("#trouble").hidden = !message;
  if (message) one("#said").textContent = message;
}

function say(message) {
  showTrouble("");
  one("#said").textContent = message;
}

async function ask(address, body) {
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(address, options).catch(() => {
    throw new Error("The server has stopped. Every verdict that was confirmed is in the file.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function fetchPage(address, body) {
  return new DOMParser().parseFromString(await (await ask(address, body)).text(), "text/html");
}

const place = () => new URLSearchParams(one("#figures").dataset.place);

function placeWith(changes) {
  const query = place();
  for (const [name, value] of Object.entries(changes)) value ? query.set(name, value) : query.delete(name);
  return `?${query}`;
}

function openCase() {
  const query = place();
  const [at, incident, row] = ["at", "incident", "row"].map((name) => Number(query.get(name)));
  return incident || row ? { at, incident, row, note: note.value } : null;
}

/** With `isQuiet`, the user did not ask for it, so nothing moves. */
async function show(address, isQuiet = false) {
  const page = await fetchPage(address);
  const focused = document.activeElement.closest("[data-pane] a")?.getAttribute("href");
  const scrolled = ["#list ol", "#case .scroll"].map((selector) => [selector, one(selector)?.scrollTop, one(selector)?.scrollLeft]);
  for (const pane of page.querySelectorAll("[data-pane]")) document.getElementById(pane.id).replaceWith(pane);
  for (const [selector, top, left] of scrolled) one(selector)?.scrollTo(left, top);
  history.replaceState(null, "", `?${place()}`);
  showFilters();
  if (focused) one(`[data-pane] a[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  if (isQuiet) return;
  for (const current of document.querySelectorAll("[aria-current='true']")) current.scrollIntoView({ block: "nearest", inline: "start" });
  if (!one("#case tr[aria-current]")) one("#case h2")?.scrollIntoView({ block: "nearest" });
}

function showFilters() {
  for (const field of filters.elements) {
    if (field !== document.activeElement) field.value = place().get(field.name) ?? "";
  }
}

const linkTo = (name) => one(`[data-go="${name}"]`)?.getAttribute("href");

/** The address of the case, or of the incident's row, that lies a step from the open one. */
function neighbour(kind, step) {
  const lines = [...document.querySelectorAll(kind === "cases" ? "#list li > a" : "#case tbody tr")];
  const line = lines[lines.findIndex((other) => other.hasAttribute("aria-current")) + step];
  return (line?.querySelector("a") ?? line)?.getAttribute("href") ?? linkTo(`${step > 0 ? "later" : "earlier"} ${kind}`);
}

async function follow(address) {
  if (address) await show(address);
}

/** Where to go once the open case has its verdict. */
function onward() {
  const { incident, row } = openCase();
  if (incident && row) return neighbour("rows", 1) ?? placeWith({});
  if (place().get("tab") === "next") return placeWith({ incident: 0, row: 0 });
  // Under a filter, the case may leave the list, and the next page's first case move up to this one.
  const next = one("#list li:has(> [aria-current]) + li > a")?.getAttribute("href");
  return next ?? (place().has("state") ? placeWith({ incident: 0 }) : (linkTo("later cases") ?? placeWith({})));
}

async function record(path, body, confirmation) {
  const [here, next] = [placeWith({}), onward()];
  const { id } = await (await ask(path, body)).json();
  remember({ path: "remove", id, address: here });
  note.value = "";
  await show(next);
  say(confirmation);
}

function remember(step) {
  if (step) undoable.push(step);
  sessionStorage.setItem(location.pathname, JSON.stringify(undoable));
}

async function mark(verdict) {
  if (openCase()) await record("verdict", { ...openCase(), verdict }, `Saved: ${one("#target b").textContent}, ${verdict}.`);
}

function chosenRule() {
  const form = new FormData(ruleDialog.querySelector("form"));
  return { ...openCase(), columns: form.getAll("columns").map(Number), days: Number(form.get("days")) };
}

const actions = {
  anomaly: () => mark("anomaly"),
  normal: () => mark("normal"),
  async expected() {
    if (!openCase()) return;
    ruleDialog.replaceChildren((await fetchPage("preview", openCase())).forms[0]);
    ruleDialog.showModal();
  },
  async remove(button) {
    await ask("remove", { id: button.dataset.id });
    remember({ path: "restore", id: button.dataset.id, address: placeWith({}) });
    await show(placeWith({}), true);
    say("Removed.");
  },
  async undo() {
    const step = undoable.at(-1);
    if (!step) return say("There is nothing to undo.");
    await ask(step.path, { id: step.id });
    undoable.pop();
    remember();
    const isOfThisEdition = new URLSearchParams(step.address).get("at") === place().get("at");
    await show(isOfThisEdition ? step.address : placeWith({}));
    say("Undone.");
  },
  async refit() {
    await ask("refit", {});
    [followsLatest, lastTrouble] = [true, ""];
    say("Refitting.");
  },
  async latest() {
    await show(placeWith({ at: 0, page: 0 }), true);
    one("#newer").hidden = true;
    say("");
    scrollTo(0, 0);
  },
  help: () => one("#help").showModal(),
};

const keys = {
  a: actions.anomaly,
  n: actions.normal,
  e: actions.expected,
  u: actions.undo,
  r: actions.refit,
  l: actions.latest,
  "?": actions.help,
  j: () => follow(neighbour("cases", 1)),
  k: () => follow(neighbour("cases", -1)),
  arrowright: () => follow(neighbour("rows", 1)),
  arrowleft: () => follow(neighbour("rows", -1)),
  escape: () => follow(linkTo("whole")),
  1: () => follow(linkTo("incidents")),
  2: () => follow(linkTo("next")),
  3: () => follow(linkTo("verdicts")),
};
const fields = { "/": filters.elements.q, c: note };

function byUser(action) {
  followsLatest = false;
  inTurn(action);
}

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey || one("dialog[open]")) return;
  if (event.target.matches("input, select")) {
    if (key === "escape" || (key === "enter" && event.target.matches("input"))) event.target.blur();
    return;
  }
  if (event.target.matches(".scroll") && key.startsWith("arrow")) return; // they scroll the table
  if (!(key in keys || key in fields)) return;
  event.preventDefault();
  if (key in fields) fields[key].focus();
  else if (!event.repeat || /^(j|k|arrow)/.test(key)) byUser(keys[key]); // a key held down marks just one case
});

document.addEventListener("click", (event) => {
  const [button, link] = [event.target.closest("[data-act]"), event.target.closest("[data-pane] a")];
  if (button) byUser(() => actions[button.dataset.act](button));
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    byUser(() => show(link.getAttribute("href")));
  }
});

let typing;
filters.addEventListener("submit", (event) => event.preventDefault());
filters.addEventListener("input", () => {
  const chosen = { ...Object.fromEntries(new FormData(filters)), page: 0, incident: 0, row: 0 };
  clearTimeout(typing);
  typing = setTimeout(() => byUser(() => show(placeWith(chosen), true)), TYPING_MS);
});

ruleDialog.addEventListener("change", () =>
  inTurn(async () => one("#preview").replaceWith((await fetchPage("preview", chosenRule())).querySelector("#preview"))),
);
ruleDialog.addEventListener("submit", (event) => {
  const rule = chosenRule();
  if (event.submitter?.value === "save") inTurn(() => record("rule", rule, "Saved the rule."));
});

/** Follows the work, and what other tabs have marked. */
async function beat(pulse) {
  one("#work").hidden = !pulse.stage;
  one("#work span").textContent = pulse.progress ? `${pulse.stage}: ${pulse.progress}` : pulse.stage;
  one("[data-act='refit']").disabled = Boolean(pulse.stage);
  if (pulse.failure !== lastTrouble) showTrouble((lastTrouble = pulse.failure));
  if (one("dialog[open]")) return;
  const shown = Number(place().get("at"));
  if (pulse.latest > shown && (followsLatest || !shown)) return actions.latest();
  one("#newer").hidden = pulse.latest <= shown;
  if (pulse.verdicts !== one("#figures").dataset.verdicts) await show(placeWith({}), true);
}

showFilters();
while (true) {
  await inTurn(async () => beat(await (await ask("pulse")).json()));
  await new Promise((resolve) => setTimeout(resolve, PULSE_MS));
}
