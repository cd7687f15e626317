// Charts. Each also gives its figures as text.

import { count, h, percent, signed, svg } from "./dom.js";
import { hue } from "./parts.js";

/** Of {name, value, text, intent}. Bars below zero grow to the left. */
export function bars(rows) {
  const low = Math.min(0, ...rows.map((row) => row.value));
  const span = Math.max(0, ...rows.map((row) => row.value)) - low || 1;
  return h(
    "ul.bars",
    rows.map(({ name, value, text, intent, detail }) => {
      const place = { "--start": (Math.min(value, 0) - low) / span, "--length": Math.abs(value) / span };
      return h(
        "li",
        hue(intent),
        h("span.name", name),
        h("span.track", h("span", place)),
        h("span.number", text),
        detail && h(".detail", detail),
      );
    }),
  );
}

function ticks(low, high) {
  const rough = (high - low) / 4 || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(Math.ceil(high / step) - first, 1) + 1 }, (_, n) => (first + n) * step);
}

/** What is `drawn` has (0, 0) at the top left and (100, 100) at the bottom right, at any size. */
const plot = (label, scale, ends, drawn) =>
  h(
    ".plot",
    { role: "img", "aria-label": label },
    h(
      ".scale",
      scale.toReversed().map((text) => h("span", text)),
    ),
    svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      scale.map((_, n) => svg("path.grid", { d: `M0 ${(100 * n) / (scale.length - 1)}H100` })),
      drawn,
    ),
    h(
      ".ends",
      ends.map((text) => h("span", text)),
    ),
  );

const legend = (names) =>
  h(
    "p.legend",
    names.map((name, n) => h("span.intent", hue(n), h("span", name))),
  );

/** By name, lists of a round and its recall. */
export function curves(runs) {
  const points = Object.values(runs).flat();
  const [rounds, recalls] = [0, 1].map((n) => points.map((point) => point[n]));
  const [first, last, scale] = [
    Math.min(...rounds),
    Math.max(...rounds),
    ticks(Math.min(...recalls), Math.max(...recalls)),
  ];
  const at = ([round, recall]) =>
    `${(100 * (round - first)) / (last - first || 1)},${(100 * (scale.at(-1) - recall)) / (scale.at(-1) - scale[0])}`;
  const lines = Object.values(runs).map((run, n) =>
    svg("polyline", hue(n), { points: [run[0], ...run].map(at).join(" ") }),
  );
  const label = `Held-out recall by round, at best ${percent(Math.max(...recalls))}`;
  return [
    plot(
      label,
      scale.map((tick) => percent(tick)),
      [`round ${first}`, `round ${last}`],
      lines,
    ),
    legend(Object.keys(runs)),
  ];
}

export function daily(days) {
  const scale = ticks(0, Math.max(4, ...days.map((day) => day.answers)));
  const width = 100 / days.length;
  const columns = days.map((day, n) =>
    svg(
      "g",
      svg("title", `${day.day}: ${count(day.answers)} answers, ${count(day.clicked)} clicked`),
      [day.answers, day.clicked].map((value, series) => {
        const height = (100 * value) / scale.at(-1);
        return svg("rect", hue(series), { x: (n + 0.15) * width, width: 0.7 * width, y: 100 - height, height });
      }),
    ),
  );
  return [
    plot("Answers by day", scale.map(count), [days[0].day, days.at(-1).day], columns),
    legend(["answers", "with a click"]),
  ];
}

/** A difference of two shares, against zero. */
export function interval(name, { value, low, high }) {
  const reach = 1.15 * Math.max(-low, high) || 1;
  const at = (share) => (share + reach) / (2 * reach);
  return h(
    ".interval",
    h(
      "p",
      h("strong", `${name}: ${signed(100 * value)} points`),
      h("span.muted", ` 95% interval ${signed(100 * low)} to ${signed(100 * high)}`),
    ),
    h(".axis", { "--low": at(low), "--high": at(high), "--value": at(value) }, h("span.range"), h("span.point")),
    h(".ends", h("span", "control is better"), h("span", "0"), h("span", "treatment is better")),
  );
}
