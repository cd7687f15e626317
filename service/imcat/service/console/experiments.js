// Starting an experiment, and reading its result.

import { get, post } from "./api.js";
import { interval } from "./charts.js";
import { count, h, moment, percent } from "./dom.js";
import { changed, note, reload } from "./links.js";
import { act, badge, field, panel, select, table } from "./parts.js";

const VERDICTS = {
  "too early": "It is too early to tell: each arm needs 50 users, and 10 in all must have clicked.",
  unclear: "The arms' click-through is not clearly different.",
  control: "The control has the higher click-through.",
  treatment: "The treatment has the higher click-through.",
};

function results(found) {
  const stop = act(async () => (await post(`experiments/${found.experiment}/stop`), reload()));
  const arms = found.arms.map((arm) => [
    arm.arm,
    arm.serves,
    count(arm.users),
    count(arm.answers),
    percent(arm.click_through, 2),
    percent(arm.users_clicking),
  ]);
  return panel(
    [`Experiment ${found.experiment} `, !found.ended && badge("running", "good")],
    `From ${moment(found.started)}${found.ended ? ` to ${moment(found.ended)}` : ""}. Each user counts once, however many lists they saw.`,
    h("p.verdict", VERDICTS[found.verdict]),
    table(["Arm", "Serves", "#Users", "#Answers", "#Click-through", "#Users clicking"], arms),
    found.click_through &&
      h(
        ".split.even",
        interval("Click-through", found.click_through),
        interval("Users clicking", found.users_clicking),
      ),
    !found.ended && [
      h(
        "p.muted",
        "Choose its length beforehand. Stopping at the first clear result finds differences that are not there.",
      ),
      h("button", { onclick: stop }, "Stop the experiment"),
    ],
  );
}

async function starter() {
  const { models } = await get("models");
  const arms = [["live", "the live model"], ["popular", "popular items"], ...models.map(({ model }) => [model, model])];
  const [control, treatment] = [select(arms, "live"), select(arms, "popular")];
  const share = h("input", { type: "number", min: 1, max: 99, value: 50, required: true });
  const onsubmit = act(async () => {
    await post("experiments", { control: control.value, treatment: treatment.value, share: share.value / 100 });
    note({ experiment: null });
    reload();
  });
  const fields = [
    field("Control", control),
    field("Treatment", treatment),
    field("Percent who get the treatment", share),
  ];
  return panel(
    "Start an experiment",
    "Each user stays in one arm until you stop it.",
    h("form.fields", { onsubmit }, fields, h("button.primary", "Start")),
  );
}

export async function experiments(chosen) {
  const { experiments: all } = await get("experiments");
  const shown = all.find(({ experiment }) => experiment === chosen) ?? all[0];
  const rows = all.map(({ experiment, control, treatment, started }) => [
    h("a", { href: changed({ experiment }) }, `Experiment ${experiment}`),
    control,
    treatment,
    moment(started),
  ]);
  return [
    shown && results(await get(`experiments/${shown.experiment}`)),
    (!all.length || all[0].ended) && (await starter()),
    all.length > 1 && panel("All experiments", null, table(["Name", "Control", "Treatment", "Started"], rows)),
  ];
}
