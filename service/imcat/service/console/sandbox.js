// A made-up session. Nothing is written, and its answers are not counted.

import { get, post, unless } from "./api.js";
import { h } from "./dom.js";
import { here, note } from "./links.js";
import { empty, filler, heading, labelsFor, nameOf, paged, panel, recommended, searchBox } from "./parts.js";
import { profile } from "./users.js";

export async function sandbox() {
  const label = await labelsFor();
  const [list, picks, taste, found] = [h(""), h(""), h(""), h("")];
  const liked = () => here().params.getAll("liked");
  const titles = new Map();

  const button = (text, entry, items) => {
    const onclick = async () => {
      titles.set(entry.item, entry);
      note({ liked: items() });
      await update();
      // The button that had the focus may be gone.
      if (document.activeElement === document.body) list.querySelector("button")?.focus({ preventScroll: true });
    };
    return h("button.small", { onclick, "aria-label": `${text} ${nameOf(entry)}` }, text);
  };
  const without = (entry) => liked().filter((item) => item !== entry.item);
  const like = (entry) => button("Like", entry, () => [...without(entry), entry.item]);

  const shows = [
    filler(list, async () =>
      recommended((await post("recommend", { history: liked(), n: 12, preview: true })).items, label, like),
    ),
    filler(taste, async () => profile(await post("explain", { history: liked(), n: 1 }))),
    filler(picks, async () => {
      const entries = await Promise.all(
        liked().map(async (item) => titles.get(item) ?? (await get("items", { item }).catch(unless(404))) ?? { item }),
      );
      const lines = entries.map((entry) =>
        h(
          "li",
          h("span", nameOf(entry)),
          button("Remove", entry, () => without(entry)),
        ),
      );
      return lines.length ? h("ul.lines.picks", lines) : empty("Nothing yet, so the list is of what is popular.");
    }),
  ];
  const update = () => Promise.all(shows.map((show) => show()));
  const matches = async (q) => {
    if (!q) return null;
    const load = (cursor) => get("items", { q, n: 6, cursor });
    const lines = ({ items }) => items.map((entry) => h("li", h("span", nameOf(entry)), like(entry)));
    const first = await load();
    return first.items.length ? paged(h("ul.lines"), first, lines, load) : empty("No title has those words.");
  };
  const box = searchBox("Search titles", "", filler(found, matches));

  await get("health/ready");
  await update();
  return [
    heading("Sandbox", "Like some items, and watch a visitor's list change. Nothing is stored."),
    h(
      ".split.side-first",
      panel("Their list", "Open one to see why.", list),
      h("", panel("Find items", null, box, found), panel("Liked", null, picks), taste),
    ),
  ];
}
