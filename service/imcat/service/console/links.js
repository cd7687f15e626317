// All that a page shows is in its address, as in #/users?user=42&why=7, so any of it can be shared.

import { queryOf } from "./api.js";

export const link = (page, params = {}) => `#/${page}${queryOf(params)}`;

export function here() {
  const [, page, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)/s);
  return {
    page: location.hash || !location.pathname.endsWith("/docs") ? page : "api",
    params: new URLSearchParams(query),
  };
}

/** This page's address, with some of its parameters changed. */
export function changed(changes) {
  const { page, params } = here();
  return link(page, {
    ...Object.fromEntries([...params.keys()].map((name) => [name, params.getAll(name)])),
    ...changes,
  });
}

/** For what the page has already shown by itself. */
export const note = (changes) => history.replaceState(null, "", changed(changes));

export const reload = () => dispatchEvent(new Event("reload"));
