// Finding a user, and what they are shown.

import { get, unless } from "./api.js";
import { bars } from "./charts.js";
import { h, moment, percent } from "./dom.js";
import { link, note } from "./links.js";
import {
  badge,
  empty,
  filler,
  heading,
  intentName,
  itemLink,
  labelsFor,
  paged,
  panel,
  recommended,
  searchBox,
  tags,
} from "./parts.js";

export const users = (params) => (params.has("user") ? oneUser(params.get("user")) : search(params.get("q") ?? ""));

const open = (user) => user && (location.hash = link("users", { user }));

async function search(start) {
  const matches = async (q) => {
    const load = (cursor) => get("users", { q, n: 60, cursor });
    const first = await load();
    const links = (page) => page.users.map((user) => h("li", h("a.button", { href: link("users", { user }) }, user)));
    return first.users.length ? paged(h("ul.ids"), first, links, load) : empty("No user's id starts so.");
  };
  const results = h("", await matches(start));
  const show = filler(results, matches);
  const box = searchBox("Search by the start of an id", start, (q) => (note({ q }), show(q)), open);
  return [heading("Users", "See what someone has liked, what they are shown, and why."), box, results];
}

/** Of `/explain` with no item. */
export function profile({ intents }) {
  const shares = intents.map(({ intent, label, contribution }) => ({
    name: label,
    value: contribution,
    text: percent(contribution, 0),
    intent,
  }));
  return panel(
    "Intent profile",
    "Each intent's share of their taste.",
    shares.length ? bars(shares) : empty("No likes to go by."),
  );
}

function history(first, load) {
  const lines = (page) =>
    page.interactions.map((row) =>
      h(
        "li",
        { title: moment(row.time) },
        itemLink(row),
        badge(row.value == null ? row.type : `${row.type} ${row.value}`),
      ),
    );
  return panel(
    "History",
    "Latest first.",
    first ? paged(h("ul.lines"), first, lines, load) : empty("No interaction is stored."),
  );
}

async function oneUser(user) {
  const loadHistory = (cursor) => get("users", { user, n: cursor ? 50 : 8, cursor });
  const [overall, byIntent, taste, past] = await Promise.all([
    get("recommend", { user, n: 12, preview: true }),
    get("rows", { user, n: 6, rows: 8, preview: true }),
    get("explain", { user, n: 1 }),
    loadHistory().catch(unless(404)),
  ]);
  const source =
    overall.source === "personal" ? `From the model ${overall.model}.` : "They are shown the popular list.";
  const rows = byIntent.rows.map((row) =>
    h(
      "section.row",
      h("h3", intentName(row.intent, row.label)),
      tags(row.tags.slice(0, 5), row.intent),
      recommended(row.items),
    ),
  );
  return [
    heading(
      `User ${user}`,
      [source, overall.arm && ` They are in an experiment's ${overall.arm} arm.`],
      searchBox("Go to another user", "", () => {}, open),
    ),
    h(
      ".split",
      h(
        "",
        panel("Recommended", "Open one to see why.", recommended(overall.items, await labelsFor(overall))),
        rows.length > 0 && panel("By intent", null, rows),
      ),
      h("", profile(taste), history(past, loadHistory)),
    ),
  ];
}
