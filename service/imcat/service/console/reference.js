// The API's reference, from /openapi.json, with a form to try each route.

import { get, send } from "./api.js";
import { fill, h, sentence } from "./dom.js";
import { note } from "./links.js";
import { act, badge, field, heading, panel, table } from "./parts.js";

const TONES = { get: "good", delete: "bad" };
const SHOWN = 20_000;

const prose = (text = "") => text.split("`").map((part, n) => (n % 2 ? h("code", part) : part));

class Schemas {
  constructor(document) {
    this.named = document.components.schemas;
  }

  of = (schema) => (schema.$ref ? this.named[schema.$ref.split("/").pop()] : schema);

  type(schema) {
    if (schema.anyOf) return [...new Set(schema.anyOf.map((one) => this.type(one)))].join(" | ");
    if (schema.enum) return schema.enum.join(" | ");
    return schema.items ? `list of ${this.type(schema.items)}` : schema.$ref ? "object" : (schema.type ?? "any");
  }

  /** A row for each field, with nested ones under their paths. */
  rows(given, path = "") {
    const schema = this.of(given);
    if (schema.anyOf)
      return [...new Map(schema.anyOf.flatMap((one) => this.rows(one, path)).map((row) => [row.name, row])).values()];
    if (schema.items) return this.rows(schema.items, path);
    return Object.entries(schema.properties ?? {}).flatMap(([name, one]) => [
      { name: path + name, schema: one, description: one.description, required: schema.required?.includes(name) },
      ...this.rows(one, `${path}${name}.`),
    ]);
  }

  table(title, rows, isInput) {
    const cells = rows.map(({ name, schema, description, required }) => [
      [h("code", name), isInput && required && [" ", badge("required", "warn")]],
      this.type(schema),
      h(
        "span.prose",
        prose(description),
        isInput && schema.default != null && ` Default: ${JSON.stringify(schema.default)}.`,
      ),
    ]);
    return rows.length > 0 && [h("h3", title), table(["Name", "Type", "Meaning"], cells)];
  }
}

function trial(method, path, parameters, body, required) {
  const inputs = parameters.map(({ name, required }) => h("input", { name, required }));
  const content =
    body &&
    (required
      ? h("textarea", { rows: 4, spellcheck: "false" }, JSON.stringify(required, null, 2))
      : h("input", { type: "file", required: true }));
  const result = h("", { "aria-live": "polite" });
  const onsubmit = act(async () => {
    const query = Object.fromEntries(inputs.map(({ name, value }) => [name, value]));
    const filled = path.slice(1).replace(/{(\w+)}/, (_, name) => encodeURIComponent(query[name]));
    const inQuery = Object.entries(query).filter(([name]) => !path.includes(`{${name}}`));
    const answer = await send(
      method.toUpperCase(),
      filled,
      Object.fromEntries(inQuery),
      content && (content.files?.[0] ?? content.value),
    );
    const text = await answer.text();
    const shown = answer.headers.get("content-type")?.includes("json")
      ? JSON.stringify(JSON.parse(text), null, 2)
      : text;
    fill(
      result,
      h("h3", `Status ${answer.status}`),
      text && h("pre.scroll.tall", { tabindex: 0 }, shown.slice(0, SHOWN)),
    );
  });
  const fields = h(
    ".fields",
    inputs.map((input) => field(input.name, input)),
  );
  return h(
    "form",
    { onsubmit },
    h("h3", "Try it"),
    fields,
    content && field("Body", content),
    h("button.primary", "Send"),
    result,
  );
}

function operation(schemas, { method, path, operationId, description, parameters, requestBody, responses }, chosen) {
  const json = requestBody?.content["application/json"];
  const fields = json ? schemas.rows(json.schema) : [];
  const answer = Object.values(Object.values(responses)[0].content ?? {})[0]?.schema ?? {};
  const required = json && Object.fromEntries(fields.filter((row) => row.required).map(({ name }) => [name, ""]));
  const [first, ...rest] = description.split("\n\n");
  const element = h(
    "details.route",
    { open: operationId === chosen },
    h("summary", badge(method.toUpperCase(), TONES[method] ?? "warn"), h("code", path), h("span.muted", prose(first))),
  );
  element.ontoggle = () => {
    if (!element.open) return;
    note({ route: operationId });
    if (element.childElementCount > 1) return;
    const parts = [
      schemas.table("Parameters", parameters ?? [], true),
      schemas.table("Body", fields, true),
      schemas.table("Answer", schemas.rows(answer)),
    ];
    element.append(
      h(
        "",
        rest.map((text) => h("p", prose(text))),
        parts,
        trial(method, path, parameters ?? [], requestBody, required),
      ),
    );
    element.scrollIntoView({ block: "nearest" });
  };
  return element;
}

export async function reference(params) {
  const document = await get("openapi.json");
  const schemas = new Schemas(document);
  const operations = Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, one]) => ({ path, method, ...one })),
  );
  return [
    heading("API", prose("From `/openapi.json`. What you send here is real: it is stored and counted.")),
    [...Map.groupBy(operations, (one) => one.tags[0])].map(([tag, some]) =>
      panel(
        sentence(tag),
        null,
        some.map((one) => operation(schemas, one, params.get("route"))),
      ),
    ),
  ];
}
