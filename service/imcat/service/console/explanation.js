// Why an item is recommended: to the user or the session that the address names.

import { get, post } from "./api.js";
import { bars } from "./charts.js";
import { fill, h, signed } from "./dom.js";
import { here, link, note } from "./links.js";
import { itemLink, nameOf, problem, tags } from "./parts.js";

// Below this share of the largest contribution, an intent's causes are only noise.
const WORTH_TELLING = 0.1;

function causes({ tags: shared, because, intent }) {
  return [
    shared.length > 0 && [h("h3", "Shared tags"), tags(shared.slice(0, 12), intent)],
    because.length > 0 && [
      h("h3", "Because of"),
      h(
        "ul.lines",
        because.map((cause) => h("li", itemLink(cause), h("span.number.muted", signed(cause.contribution)))),
      ),
    ],
  ];
}

function account(why) {
  const least = WORTH_TELLING * (why.intents[0]?.contribution ?? 0);
  const reasons = why.intents.map((reason) => ({
    name: reason.label,
    value: reason.contribution,
    text: signed(reason.contribution),
    intent: reason.intent,
    detail: reason.contribution > Math.max(least, 0) && causes(reason),
  }));
  const lead = !reasons.length
    ? "This is from the popular list, so no like plays a part."
    : why.attribution === "approximate"
      ? "These add up to it, but the split is approximate, since this model's score is not a sum."
      : "These are the model's own terms, and add up to it.";
  return [
    h("p.muted", `Its score is ${why.score.toFixed(2)}. ${lead}`),
    bars([...reasons, { name: "baseline, such as popularity", value: why.baseline, text: signed(why.baseline) }]),
    h("a.button", { href: link("items", { item: why.item }) }, "Open the item"),
  ];
}

export async function showExplanation(dialog) {
  const { params } = here();
  const [item, user, address] = [params.get("why"), params.get("user"), location.hash];
  if (!item) return dialog.close();
  const session = { item, history: params.getAll("liked"), liked_tags: params.getAll("tag") };
  const why = await (user ? get("explain", { user, item }) : post("explain", session)).catch((error) => ({
    item,
    error,
  }));
  if (address !== location.hash) return;
  const close = h("button.quiet", { onclick: () => dialog.close() }, "Close");
  fill(
    dialog,
    h(
      "",
      h(".heading", h("h2", { id: "dialog-title" }, `Why ${nameOf(why)}`), close),
      why.error ? problem(why.error.message) : account(why),
    ),
  );
  dialog.onclick = (event) => {
    if (event.target === dialog) dialog.close();
  };
  dialog.onclose = () => address === location.hash && note({ why: null });
  dialog.showModal();
}
