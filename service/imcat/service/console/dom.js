// Building elements. Whatever is not an element becomes text, so no data is ever read as markup.

function build(element, classes, parts) {
  element.classList.add(...classes);
  for (const part of parts.flat(Infinity)) {
    if (part?.constructor === Object) {
      for (const [name, value] of Object.entries(part)) {
        if (value == null || value === false) continue;
        if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
        else if (name.startsWith("--")) element.style.setProperty(name, value);
        else element.setAttribute(name, value === true ? "" : value);
      }
    } else if (part != null && part !== false) element.append(part);
  }
  return element;
}

/** As in h("a.button", {href}, "Text"). Null and false are left out. */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag || "div"), classes, parts);
}

export function svg(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, parts);
}

export function fill(element, ...parts) {
  element.replaceChildren();
  return build(element, [], parts);
}

export const count = (number) => number.toLocaleString("en");
export const percent = (share, digits = 1) => (share == null ? "–" : `${(100 * share).toFixed(digits)}%`);
export const signed = (number) =>
  (Math.abs(number) < 0.005 ? "" : number < 0 ? "−" : "+") + Math.abs(number).toFixed(2);
export const moment = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
export const sentence = (text) => text[0].toUpperCase() + text.slice(1);
