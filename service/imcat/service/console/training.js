// Following a training, and showing how accurate a model came out.

import { get, post } from "./api.js";
import { bars } from "./charts.js";
import { count, fill, h, percent } from "./dom.js";
import { empty, panel } from "./parts.js";

const METHODS = {
  "recall@20": "this model",
  "neighbours_recall@20": "item neighbours alone",
  "intents_recall@20": "embeddings alone",
  "popular_recall@20": "popular items",
};

export const underWay = ({ trainings }) => trainings.findLast((run) => ["waiting", "running"].includes(run.state));

/** The schedule may have begun one by itself. */
export const train = async () => underWay(await get("models")) ?? post("models");

/** Keeps itself up to date while it is on the page, and calls `ended` with the run. */
export function progress(first, ended) {
  const [stage, bar, detail] = [
    h("strong", { role: "status" }),
    h("progress", { "aria-label": "This stage" }),
    h("p.muted"),
  ];
  const element = panel("Training", null, stage, bar, detail);
  function show({ state, started, progress: now }) {
    const seconds = Math.max(Math.round((Date.now() - new Date(started)) / 1000), 0);
    const text = now?.stage ?? (state === "waiting" ? "Waiting for a trainer" : "Reading the data");
    if (stage.textContent !== text) fill(stage, text);
    if (now?.done) bar.value = now.done / now.expected;
    else bar.removeAttribute("value");
    const steps = now?.expected > 1 && `step ${now.done} of about ${now.expected}`;
    const recall = now?.recall != null && `held-out recall ${percent(now.recall)}`;
    const hint = state === "waiting" && seconds > 30 && "is `imcat scheduler` running?";
    fill(detail, [`${count(seconds)} s`, steps, recall, hint].filter(Boolean).join(" · "));
  }
  async function look() {
    const run = await get("models").then(
      ({ trainings }) => trainings.find(({ id }) => id === first.id),
      () => null,
    );
    if (!element.isConnected) return;
    if (run?.finished) return ended(run);
    if (run) show(run);
    setTimeout(look, 1000);
  }
  show(first);
  setTimeout(look, 1000);
  return element;
}

export function accuracy({ metrics, parent }) {
  if (!metrics?.users) return panel("Accuracy", null, empty("There was too little data to hold any out."));
  const rows = Object.entries(METHODS)
    .filter(([key]) => key in metrics)
    .map(([key, name], n) => ({ name, value: metrics[key], text: percent(metrics[key]), intent: n ? null : 0 }));
  const lead = `Recall@20: the share of ${count(metrics.users)} users' held-out likes that their top 20 finds.`;
  return panel("Accuracy", parent ? `${lead} It was measured on the model that this one grew from.` : lead, bars(rows));
}
