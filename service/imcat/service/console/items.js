// The catalogue.

import { call, get, unless } from "./api.js";
import { h } from "./dom.js";
import { link, note, reload } from "./links.js";
import {
  act,
  badge,
  empty,
  filler,
  heading,
  itemLink,
  labelsFor,
  listed,
  nameOf,
  paged,
  panel,
  searchBox,
  tags,
  toast,
} from "./parts.js";

export function items(params) {
  if (params.has("item")) return oneItem(params.get("item"));
  return params.has("tag") ? tagged(params.get("tag")) : search(params.get("q") ?? "");
}

async function search(start) {
  const line = (item) =>
    h("li", h("span", itemLink(item), " ", item.hidden && badge("hidden", "warn")), tags(item.tags.slice(0, 4)));
  const matches = async (q) => {
    const load = (cursor) => get("items", { q, n: 30, cursor });
    const first = await load();
    if (!first.items.length) return empty(q ? "No title has those words." : "The catalogue is empty.");
    return h(
      ".panel",
      paged(h("ul.lines.catalogue"), first, (page) => page.items.map(line), load),
    );
  };
  const results = h("", await matches(start));
  const show = filler(results, matches);
  return [heading("Items"), searchBox("Search titles", start, (q) => (note({ q }), show(q))), results];
}

async function tagged(tag) {
  const { items: found } = await get("popular", { tag, n: 36, preview: true });
  return [
    heading(`Tagged ${tag}`, "The most liked first."),
    found.length ? listed(found) : empty("No visible item has this tag."),
  ];
}

async function oneItem(id) {
  const [item, similar, label] = await Promise.all([
    get("items", { item: id }),
    get("similar", { item: id, n: 12, preview: true }).catch(unless(404, 503)),
    labelsFor(),
  ]);
  const toggle = act(async () => {
    await call("PATCH", "items", { item: id }, { hidden: !item.hidden });
    toast(item.hidden ? "It can be recommended again." : "It is now in no list.");
    reload();
  });
  const attributes = Object.entries(item.attributes).map(([name, value]) =>
    h("li", h("span.muted", name), h("span", [value].flat().join(", "))),
  );
  return [
    heading(
      nameOf(item),
      `Item ${id}`,
      item.hidden && badge("hidden", "warn"),
      h("a.button", { href: link("sandbox", { liked: id }) }, "Try in the sandbox"),
      h("button", { onclick: toggle }, item.hidden ? "Show again" : "Hide"),
    ),
    h(
      ".split",
      panel(
        "Similar items",
        "By who likes them, and by their tags.",
        similar
          ? listed(similar.items, label)
          : empty(item.hidden ? "A hidden item has none." : "There is no model yet."),
      ),
      h(
        "",
        panel("Tags", null, tags(item.tags) || empty("It has none.")),
        attributes.length > 0 && panel("Attributes", null, h("ul.lines", attributes)),
      ),
    ),
  ];
}
