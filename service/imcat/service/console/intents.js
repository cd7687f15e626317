// What the model has learnt that people come for.

import { call, get } from "./api.js";
import { count, fill, h, percent } from "./dom.js";
import { reload } from "./links.js";
import { act, heading, hue, intentName, itemLink, panel, tags, toast } from "./parts.js";
import { tagMap } from "./tag-map.js";

const KINDS = {
  slices: "This model's intents do not follow their tags, so the tags are no guide to them.",
  own: "This model finds each user's own intents, so they have no shared tags or names.",
};

function title({ intent, label, learnt_label }, canRename) {
  const element = h(".heading");
  const save = async (name) => {
    await call("PATCH", `intents/${intent}`, {}, { label: name });
    toast(name ? "Renamed. The name will follow this intent through retraining." : "It has its learnt label again.");
    reload();
  };
  const show = () =>
    fill(
      element,
      h("h2", intentName(intent, label)),
      canRename && h("button.small", { onclick: edit, "aria-label": `Rename ${label}` }, "Rename"),
    );
  const cancel = () => show().querySelector("button").focus();
  function edit() {
    const input = h("input", { value: label, maxlength: 100, "aria-label": "Name", placeholder: learnt_label });
    const handlers = {
      onsubmit: act(() => save(input.value.trim() || null)),
      onkeydown: (event) => event.key === "Escape" && cancel(),
    };
    fill(
      element,
      h(
        "form.inline",
        handlers,
        input,
        h("button.primary", "Save"),
        h("button", { type: "button", onclick: cancel }, "Cancel"),
      ),
    );
    input.focus();
    input.select();
  }
  return show();
}

async function described(one, kind) {
  const { items } = await get("popular", { intent: one.intent, n: 5, preview: true });
  const cluster = h("", tags(one.tags, one.intent));
  const all = act(async () => {
    const whole = (await get(`intents/${one.intent}`)).tags;
    fill(cluster, h("p.muted", `${count(whole.length)} tags`), h(".scroll.tall", tags(whole, one.intent)));
  });
  if (one.tags.length === 10) cluster.firstChild.append(h("li", h("button.link", { onclick: all }, "all tags")));
  return h(
    "section.panel.tinted",
    hue(one.intent),
    title(one, kind !== "own"),
    one.label !== one.learnt_label && h("p.muted", `Learnt as: ${one.learnt_label}`),
    cluster,
    h("h3", "Top items"),
    h(
      "ol.lines",
      items.map((entry) => h("li", itemLink(entry))),
    ),
  );
}

export async function intents() {
  const [found, map] = await Promise.all([get("intents"), get("tag-map")]);
  const agreement =
    found.agreement != null &&
    `A recommendation's leading intent is that of the tags it shares with the user ${percent(found.agreement, 0)} of the time; chance would give ${percent(found.chance, 0)}.`;
  const legend = h(
    "p.legend",
    found.intents.map(({ intent, label }) => intentName(intent, label)),
  );
  return [
    heading("Intents", KINDS[found.intent_kind] ?? agreement),
    map.tags.length > 0 &&
      panel(
        "Map of the tags",
        "Each intent's leading tags. They lie together if the items that have them do.",
        tagMap(map.tags),
        legend,
      ),
    h(".columns", await Promise.all(found.intents.map((one) => described(one, found.intent_kind)))),
  ];
}
