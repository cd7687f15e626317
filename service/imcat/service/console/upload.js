// From files to a model. Each file is first tried as a dry run, to show what is understood.

import { call, get } from "./api.js";
import { count, fill, h } from "./dom.js";
import { link, reload } from "./links.js";
import { act, badge, field, filler, heading, panel, problem, select, table } from "./parts.js";
import { progress, train, underWay } from "./training.js";

const text = (name, placeholder) => h("input", { name, placeholder });
const choice = (name, ...values) =>
  select([["", "as the file shows"], ...values.map((value) => [value, value])], "", { name });

const options = (kind) =>
  h(
    ".fields",
    field("Columns' roles (use)", text("use", kind === "items" ? "item=SKU; tags=Genres" : "user=Buyer; item=SKU")),
    field(
      "Names, if it has no header (columns)",
      text("columns", kind === "items" ? "item,title,tags" : "user,item,rating"),
    ),
    field("Dates", choice("dates", "day-first", "month-first", "year-first")),
    field("Decimal mark", choice("decimal", "point", "comma")),
    field("Encoding", text("encoding")),
    field("Sheet", text("sheet")),
    kind === "interactions" && [
      field("Rating scale's top", text("rating_scale")),
      field("Liked from", text("liked_from")),
    ],
    h("label.check", h("input", { type: "checkbox", name: "skip_bad_rows", value: "true" }), "Skip bad rows"),
  );

// That the catalogue is empty is no news before the import.
const told = (lines) => lines.filter((line) => !line.startsWith("The catalogue is empty")).map((line) => h("p", line));

function understood({ columns, summary, bad_rows, skipped }) {
  const roles = Object.entries(columns).map(([name, role]) =>
    h("li", h("span", name), badge(role, role === "ignored" ? "plain" : "good")),
  );
  return [
    h("h3", "How each column is read"),
    h("ul.lines", roles),
    // The first line has the columns again, and the last says that this was a dry run.
    told(summary.slice(1, -1)),
    skipped > 0 && [
      h("h3", `${count(skipped)} rows will be skipped`),
      table(
        ["#Line", "Error"],
        bad_rows.slice(0, 5).map(({ line, error }) => [line, error]),
      ),
    ],
  ];
}

/** A file of one kind, with its options. `changed` is called whenever its `state` may have. */
function slot(kind, title, lead, changed) {
  const [input, result] = [
    h("input", { type: "file", "aria-label": `${title} file` }),
    h("", { "aria-live": "polite" }),
  ];
  const form = h("form", options(kind));
  const more = h("details", h("summary", "Options"), form);
  const own = { state: "empty", element: panel(title, lead, input, result, more) };
  own.send = (extra) => {
    const given = Object.fromEntries(new FormData(form));
    return call(
      "POST",
      `import/${kind}`,
      { ...given, use: given.use.split(";").map((part) => part.trim()), ...extra },
      input.files[0],
    );
  };
  let latest;
  const check = filler(result, async () => {
    const turn = (latest = Symbol());
    const settle = (state) => turn === latest && changed((own.state = state));
    settle(input.files.length ? "reading" : "empty");
    if (!input.files.length) return null;
    fill(result, h("p.muted", "Reading it…"), h("progress"));
    const found = await own.send({ dry_run: true }).catch((error) => {
      settle("refused");
      more.open = true;
      throw new Error(error.message.replace(/^body: /, ""));
    });
    settle("understood");
    return understood(found);
  });
  input.onchange = form.onchange = check;
  return own;
}

function ended(run, place) {
  if (run.state === "published") {
    history.pushState(null, "", link(""));
    // Workers take up a new model within about a second.
    setTimeout(reload, 1200);
  } else
    fill(place, problem(`The training ended as ${run.state}: ${run.reason ?? "a rollback holds the live model"}.`));
}

export async function upload() {
  const [found, { users }] = await Promise.all([get("models"), get("users", { n: 1 })]);
  const [status, go] = [h(""), h("button.primary")];
  const follow = (run, lines = []) =>
    fill(
      status,
      progress(run, (last) => (ended(last, status), changed())),
      lines.length > 0 && panel("Imported", null, told(lines)),
    );
  function changed() {
    const states = slots.map(({ state }) => state);
    const isReady = states.every((state) => ["empty", "understood"].includes(state));
    go.disabled = !isReady || (states[0] === "empty" && !users.length);
    choosing.hidden = status.querySelector("progress") !== null;
    fill(go, users.length && states.every((state) => state === "empty") ? "Train" : "Import and train");
  }
  const slots = [
    slot(
      "interactions",
      "Interactions",
      "A row for each user and item, with a rating, type or time if you have them.",
      changed,
    ),
    slot(
      "items",
      "Items",
      "Optional: titles, tags and attributes. Tags are what give the intents their meaning.",
      changed,
    ),
  ];
  const choosing = h(
    "",
    h(
      ".split.even",
      slots.map(({ element }) => element),
    ),
    go,
  );
  go.onclick = act(async () => {
    fill(status, panel("Importing", null, h("progress")));
    changed();
    try {
      const lines = [];
      // Items first, since the schedule trains as soon as there are interactions.
      for (const one of slots.toReversed())
        if (one.state === "understood") lines.push(...(await one.send()).summary.slice(1));
      follow(await train(), lines);
    } catch (error) {
      fill(status, problem(error.message));
    }
    changed();
  });
  if (underWay(found)) follow(underWay(found));
  else if (!found.live && found.trainings[0]?.state === "failed") ended(found.trainings[0], status);
  changed();
  return [
    heading(
      found.live ? "Add data" : "Welcome to imcat",
      "Choose CSV, JSON Lines, Parquet or xlsx files as they are. Nothing is stored until you import them.",
    ),
    status,
    choosing,
  ];
}
