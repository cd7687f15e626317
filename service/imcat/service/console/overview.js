// The first page: what the live model has learnt or, until there is one, the way to it.

import { get } from "./api.js";
import { count, h, moment, percent } from "./dom.js";
import { link } from "./links.js";
import { card, heading, intentName, labelsFor, panel, stat } from "./parts.js";
import { accuracy } from "./training.js";
import { upload } from "./upload.js";

async function example(user) {
  const [{ items }, label] = await Promise.all([get("recommend", { user, n: 6, preview: true }), labelsFor()]);
  return panel(
    `For the user ${user}`,
    "Open one to see why.",
    h(
      "ol.cards",
      items.map((entry) => card(entry, link("users", { user, why: entry.item }), label)),
    ),
    h("a.button.more", { href: link("users", { user }) }, "See all of this user"),
  );
}

export async function overview() {
  const { live, models } = await get("models");
  if (!live) return upload();
  const [{ intents }, { total }, { users }] = await Promise.all([
    get("intents"),
    get("traffic"),
    get("users", { n: 1 }),
  ]);
  const version = models.find(({ model }) => model === live) ?? {};
  const metrics = version.metrics ?? {};
  const named = intents.map(({ intent, label }) =>
    h("li", h("a", { href: link("intents") }, intentName(intent, label))),
  );
  return [
    heading(
      "Overview",
      `The model ${live} is live.${version.created ? ` It was trained on ${moment(version.created)}.` : ""}`,
    ),
    h(
      ".stats",
      stat("Recall@20", percent(metrics["recall@20"]), `popular items: ${percent(metrics["popular_recall@20"])}`),
      stat("Coverage", percent(metrics.coverage, 0), "of the items reach a top 20"),
      stat("Answers", count(total.answers), "in 30 days"),
      stat("Click-through", percent(total.click_through), "of those answers"),
    ),
    users.length > 0 && (await example(users[0])),
    h(
      ".split.even",
      accuracy(version),
      panel("Intents", "What it has learnt that people come for.", h("ul.lines", named)),
    ),
  ];
}
