// What several pages share.

import { get, unless } from "./api.js";
import { fill, h } from "./dom.js";
import { changed, link } from "./links.js";

const HUES = [265, 45, 175, 355, 225, 90, 310, 135, 20, 200];

export const hue = (intent) =>
  intent == null ? { "--chroma": 0 } : { "--hue": HUES[intent % 10] + 13 * Math.floor(intent / 10) };
export const nameOf = (entry) => entry.title || entry.item;
export const heading = (title, lead, ...tools) =>
  h(".heading", h("", h("h1", title), lead && h("p.muted", lead)), tools);
export const panel = (title, lead, ...parts) => h("section.panel", h("h2", title), lead && h("p.muted", lead), parts);
export const empty = (...parts) => h("p.empty", parts);
export const problem = (text) => h("p.problem", { role: "alert" }, text);
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const field = (name, control) => h("label.field", h("span", name), control);
export const stat = (name, value, detail) =>
  h(".stat", h("span.muted", name), h("strong", value), h("small.muted", detail));
export const itemLink = (entry) => h("a", { href: link("items", { item: entry.item }) }, nameOf(entry));
export const intentName = (intent, label) => h("span.intent", hue(intent), h("span", label));

export const tags = (names, intent) =>
  names.length > 0 &&
  h(
    "ul.tags",
    hue(intent),
    names.map((tag) => h("li", h("a", { href: link("items", { tag }) }, tag))),
  );

export const select = (options, chosen, attributes = {}) =>
  h(
    "select",
    attributes,
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );

/** A heading that starts with # is of a column of numbers. */
export function table(headings, rows) {
  const cell = (tag, content, n) => h(headings[n].startsWith("#") ? `${tag}.number` : tag, content);
  return h(
    ".scroll",
    { tabindex: 0 },
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          headings.map((text, n) => cell("th", text.replace("#", ""), n)),
        ),
      ),
      h(
        "tbody",
        rows.map((row) =>
          h(
            "tr",
            row.map((content, n) => cell("td", content, n)),
          ),
        ),
      ),
    ),
  );
}

/** A function from an intent's number to its label, for the model that gave that answer. */
export async function labelsFor(answer) {
  const live = await get("intents").catch(unless(503));
  const isLive = live && (answer?.model ?? live.model) === live.model;
  const named = ({ label, learnt_label }) => (live.intent_kind === "tags" || label !== learnt_label ? label : null);
  return (intent) => (isLive && live.intents[intent] && named(live.intents[intent])) || `intent ${intent}`;
}

export function card(entry, href, label, ...tools) {
  const detail = entry.intent != null && label && intentName(entry.intent, label(entry.intent));
  return h(
    "li.card",
    hue(entry.intent),
    h("a", { href, title: nameOf(entry) }, nameOf(entry)),
    h(".foot", detail, tools),
  );
}

/** Each opens its explanation. */
export const recommended = (entries, label, tools = () => null) =>
  entries.length
    ? h(
        "ol.cards",
        entries.map((entry) => card(entry, changed({ why: entry.item }), label, tools(entry))),
      )
    : empty("There is nothing left to recommend.");

export const listed = (entries, label) =>
  h(
    "ol.cards",
    entries.map((entry) => card(entry, link("items", { item: entry.item }), label)),
  );

let toastTimer;
export function toast(text) {
  const element = fill(document.querySelector("#toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), 6000);
}

/** A handler for a button or a form. It runs once at a time, and says why if it fails. */
export const act = (work) => async (event) => {
  event.preventDefault();
  const control = event.currentTarget;
  if (control.ariaBusy === "true") return;
  control.ariaBusy = "true";
  try {
    await work(event);
  } catch (error) {
    toast(error.message);
  } finally {
    control.ariaBusy = "false";
  }
};

/** Fills `element` from `load`, unless a later call has overtaken this one. */
export function filler(element, load) {
  let turn = 0;
  return async (...given) => {
    const own = ++turn;
    const content = await load(...given).catch((error) => problem(error.message));
    if (own === turn) fill(element, content);
  };
}

export function searchBox(name, value, search, enter = search) {
  let timer;
  const input = h("input", { type: "search", value, placeholder: name, "aria-label": name, maxlength: 512 });
  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => input.isConnected && search(input.value.trim()), 150);
  };
  return h("form.search", { role: "search", onsubmit: act(() => enter(input.value.trim())) }, input);
}

/** `list` holds the `first` page's entries, and a button adds each later page's. */
export function paged(list, first, entriesOf, load) {
  const more = h("button.more", "Show more");
  let cursor;
  const add = (page) => {
    list.append(...entriesOf(page));
    more.hidden = !(cursor = page.next);
  };
  more.onclick = act(async () => add(await load(cursor)));
  add(first);
  return [list, more];
}
