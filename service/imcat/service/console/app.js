// Showing the page that the address names.

import { key } from "./api.js";
import { fill, h } from "./dom.js";
import { showExplanation } from "./explanation.js";
import { impact } from "./impact.js";
import { intents } from "./intents.js";
import { items } from "./items.js";
import { changed, here, link, reload } from "./links.js";
import { models } from "./models.js";
import { overview } from "./overview.js";
import { empty, field, heading, problem } from "./parts.js";
import { reference } from "./reference.js";
import { sandbox } from "./sandbox.js";
import { upload } from "./upload.js";
import { users } from "./users.js";

const PAGES = new Map([
  ["", ["Overview", overview]],
  ["users", ["Users", users]],
  ["sandbox", ["Sandbox", sandbox]],
  ["intents", ["Intents", intents]],
  ["items", ["Items", items]],
  ["models", ["Models", models]],
  ["impact", ["Does it help?", impact]],
  ["data", ["Data", upload]],
  ["api", ["API", reference]],
]);

const [main, nav, dialog, lock, theme] = ["main", "nav", "dialog", "#lock", "#theme"].map((name) =>
  document.querySelector(name),
);
let turn = 0;

function askForKey(error) {
  const input = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const onsubmit = (event) => {
    event.preventDefault();
    key.set(input.value.trim());
    reload();
  };
  const refusal =
    error.status === 403 ? "That key may only read lists. The console needs the full key." : "That key was refused.";
  return h(
    "form.panel.narrow",
    { onsubmit },
    heading("Enter the key", "This service has one set, as IMCAT_API_KEY. It is kept in this tab only."),
    key.get() && problem(refusal),
    field("API key", input),
    h("button.primary", "Open the console"),
  );
}

function failure(error) {
  if (error.status === 401 || (error.status === 403 && key.get())) return askForKey(error);
  if (error.message.startsWith("no model has been trained")) {
    return [
      heading("There is no model yet"),
      empty(h("a.button.primary", { href: link("data") }, "Add data and train one")),
    ];
  }
  return [heading("This cannot be shown"), problem(error.message), h("button", { onclick: reload }, "Try again")];
}

async function show({ isNewPlace }) {
  const { page, params } = here();
  const [name, view] = PAGES.get(page) ?? ["Not found", () => heading("There is no such page")];
  const own = ++turn;
  document.title = `${name} · imcat`;
  fill(
    nav,
    [...PAGES].map(([path, [text]]) => h("a", { href: link(path), "aria-current": path === page && "page" }, text)),
  );
  nav.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  main.ariaBusy = "true";
  const content = await Promise.resolve(params).then(view).catch(failure);
  if (own !== turn) return;
  fill(main, content).ariaBusy = "false";
  lock.hidden = !key.get();
  if (isNewPlace) scrollTo(0, 0);
  if (turn > 1 || main.querySelector("[type=password]")) {
    (main.querySelector("[type=password]") ?? main).focus({ preventScroll: true });
  }
  if (!main.querySelector("[type=password]")) showExplanation(dialog);
}

addEventListener("hashchange", ({ oldURL }) => {
  const before = new URL(oldURL).hash.replace(/[?&]why=[^&]*$/, "");
  if (before === changed({ why: null }) && before !== location.hash) showExplanation(dialog);
  else if (before === location.hash && dialog.open) dialog.close();
  else
    show({
      isNewPlace: before.split("?")[0] !== location.hash.split("?")[0] || /[?&](user|item)=/.test(location.hash),
    });
});
addEventListener("reload", () => show({ isNewPlace: false }));
document.querySelector("#skip").onclick = () => main.focus();
lock.onclick = () => {
  key.forget();
  reload();
};

function setTheme(name) {
  document.documentElement.dataset.theme = name;
  theme.textContent = name === "dark" ? "Light theme" : "Dark theme";
}
theme.onclick = () => {
  setTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  localStorage.setItem("imcat-theme", document.documentElement.dataset.theme);
};
setTheme(
  localStorage.getItem("imcat-theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"),
);
show({ isNewPlace: true });
