// The models that are kept, and their trainings.

import { call, get, post } from "./api.js";
import { bars, curves } from "./charts.js";
import { count, h, moment, percent, sentence } from "./dom.js";
import { link, reload } from "./links.js";
import { act, badge, empty, heading, panel, problem, table, toast } from "./parts.js";
import { accuracy, progress, underWay } from "./training.js";

const TONES = { published: "good", held: "warn", refused: "warn", failed: "bad" };

const change = (text, work) =>
  act(async () => {
    await work();
    if (text) toast(text);
    reload();
  });

function gate({ verdict }) {
  if (!verdict) return panel("The gate", null, empty("It was the first model, or was forced."));
  const scores = [
    ["this model", verdict.candidate, 0],
    [verdict.against, verdict.live, null],
  ]
    .filter(([, figures]) => "recall@20" in figures)
    .map(([name, { "recall@20": value }, intent]) => ({ name, value, text: percent(value), intent }));
  return panel("The gate", `${sentence(verdict.reason)}.`, scores.length > 0 && bars(scores));
}

function details(version) {
  if (version.error) return problem(version.error);
  const lead = "Held-out recall of the embeddings alone, after each round.";
  const plotted = Object.keys(version.curves).length ? curves(version.curves) : empty("No round was judged.");
  return [
    h("h2.between", `Model ${version.model}`),
    h(
      ".split.even",
      panel(
        "Training curves",
        version.parent ? `${lead} They are of the model that this one grew from.` : lead,
        plotted,
      ),
      h("", accuracy(version), gate(version)),
    ),
  ];
}

function versionRow(version, found) {
  const { model, live, verdict } = version;
  const activate = change(`${model} is live.`, () => call("POST", "models/activate", { model }));
  return [
    [h("a", { href: link("models", { model }) }, model), " ", live && badge("live", "good")],
    version.error
      ? badge("damaged", "bad")
      : `${version.parent ? "warm start" : "afresh"}, ${count(Math.ceil(version.seconds))} s on ${version.device}`,
    percent(version.metrics?.["recall@20"]),
    percent(version.metrics?.["popular_recall@20"]),
    verdict && ("recall@20" in verdict.live ? badge("passed", "good") : badge("not judged")),
    !live &&
      !version.error &&
      h("button.small", { onclick: activate }, model < found.live ? "Roll back to this" : "Make live"),
  ];
}

export async function models(params) {
  const found = await get("models");
  const [running, named] = [underWay(found), (name) => found.models.find(({ model }) => model === name)];
  const chosen = named(params.get("model")) ?? named(found.live);
  const runs = found.trainings.map((run) => [
    moment(run.started),
    run.cause,
    badge(run.state, TONES[run.state]),
    run.model,
    h("span.prose", run.reason),
  ]);
  const release = h(
    "button.small",
    { onclick: change("The next model will go live.", () => post("models/release")) },
    "Release the hold",
  );
  return [
    heading(
      "Models",
      "A new model goes live only if it is no worse than the last.",
      !running && h("button.primary", { onclick: change(null, () => post("models")) }, "Retrain now"),
    ),
    found.held && h("p.notice", "A rollback holds the live model, so no retraining replaces it. ", release),
    running && progress(running, reload),
    panel(
      "Versions",
      null,
      found.models.length
        ? table(
            ["Model", "Trained", "#Recall@20", "#Popular items", "Gate", "#Action"],
            found.models.map((version) => versionRow(version, found)),
          )
        : empty("There is none yet."),
    ),
    chosen && details(chosen),
    runs.length > 0 && panel("Trainings", null, table(["Started", "Cause", "Outcome", "Model", "Reason"], runs)),
  ];
}
