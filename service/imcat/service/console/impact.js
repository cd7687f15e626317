// Whether the lists help.

import { get } from "./api.js";
import { bars, daily } from "./charts.js";
import { count, h, percent } from "./dom.js";
import { experiments } from "./experiments.js";
import { changed } from "./links.js";
import { empty, heading, labelsFor, panel, select, stat, table } from "./parts.js";

function breakdown(name, rows) {
  const cells = rows.map((row) => [
    h("a", { href: changed({ [name]: row[name] }) }, row[name]),
    count(row.answers),
    count(row.clicked),
    percent(row.click_through),
  ]);
  return panel(`By ${name}`, null, h(".scroll.tall", table([name, "#Answers", "#Clicked", "#Rate"], cells)));
}

function byIntent(rows, label) {
  const shares = rows.map(({ intent, item_click_through: share, shown }) => ({
    name: intent == null ? "no intent" : label(intent),
    value: share ?? 0,
    text: [percent(share, 2), h("small.muted", ` of ${count(shown)}`)],
    intent,
  }));
  return panel("By intent", "Of the items shown for each, the share that led to a click.", bars(shares));
}

export async function impact(params) {
  const [days, model, placement] = [params.get("days") ?? "30", params.get("model"), params.get("placement")];
  const [found, label, trials] = await Promise.all([
    get("traffic", { days, model, placement }),
    labelsFor(),
    experiments(Number(params.get("experiment"))),
  ]);
  const { total } = found;
  const onchange = (event) => (location.hash = changed({ days: event.target.value }));
  const types = Object.entries(total.interactions).map(([type, number]) => `${type}: ${count(number)}`);
  const filters = Object.entries({ model, placement }).map(
    ([name, value]) =>
      value &&
      h("a.button", { href: changed({ [name]: null }), "aria-label": `Drop the filter ${value}` }, `${value} ×`),
  );
  return [
    heading(
      "Does it help?",
      "An interaction that carries an answer's request is credited to that answer.",
      filters,
      select(
        ["1", "7", "30", "90", "365"].map((n) => [n, n === "1" ? "Today" : `${n} days`]),
        days,
        { onchange, "aria-label": "Period" },
      ),
    ),
    h(
      ".stats",
      stat("Answers", count(total.answers), `${count(total.shown)} items shown`),
      stat("Click-through", percent(total.click_through), `${count(total.clicked)} answers led to a click`),
      stat("Items clicked", count(total.clicks), types.join(", ") || "none is credited yet"),
    ),
    total.answers
      ? [
          panel("By day", null, daily(found.days)),
          h(
            ".split.even",
            h("", breakdown("model", found.models.toReversed()), breakdown("placement", found.placements)),
            byIntent(found.intents, label),
          ),
        ]
      : empty("No list was served in this time. The console's own are not counted."),
    trials,
  ];
}
