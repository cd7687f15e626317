// Calling the public API. Paths are relative, so that a proxy may serve it all under a prefix.

export const key = {
  get: () => sessionStorage.getItem("imcat-key"),
  set: (value) => sessionStorage.setItem("imcat-key", value),
  forget: () => sessionStorage.removeItem("imcat-key"),
};

export function queryOf(params) {
  const pairs = Object.entries(params).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const query = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  return query && `?${query}`;
}

export function send(method, path, params = {}, body = undefined) {
  // A header's characters are bytes.
  const bytes = String.fromCharCode(...new TextEncoder().encode(key.get() ?? ""));
  const headers = bytes ? { Authorization: `Bearer ${bytes}` } : {};
  return fetch(`./${path}${queryOf(params)}`, { method, headers, body }).catch(() => {
    throw new Error("The service does not answer.");
  });
}

export async function call(method, path, params, body) {
  const answer = await send(method, path, params, body?.constructor === Object ? JSON.stringify(body) : body);
  const content = await answer.json().catch(() => null);
  if (answer.ok) return content;
  throw Object.assign(new Error(content?.detail ?? `The service answered ${answer.status}.`), {
    status: answer.status,
  });
}

export const get = (path, params) => call("GET", path, params);
export const post = (path, body) => call("POST", path, {}, body);

/** For `catch`: null in place of those errors. */
export const unless =
  (...statuses) =>
  (error) => {
    if (statuses.includes(error.status)) return null;
    throw error;
  };
