// Requests to the server.

/** The response to a GET, or to a POST of `body`. A refusal throws its reason and `status`. */
export async function respond(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  let response;
  try {
    response = await fetch(path, body && { ...post, body: JSON.stringify(body) });
  } catch {
    throw new Error("The server cannot be reached. Is gofish serve still running?");
  }
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  const reason = error ?? "the server could not do that: its terminal says why";
  const sentence = reason[0].toUpperCase() + reason.slice(1) + (/[.?]$/.test(reason) ? "" : ".");
  throw Object.assign(new Error(sentence), { status: response.status });
}

export const request = async (path, body) => (await respond(path, body)).json();

/** What follows the `#`, which browsers keep out of requests and referrers. */
export function pageHash() {
  const hash = location.hash.slice(1);
  try {
    return decodeURIComponent(hash);
  } catch {
    return hash;
  }
}

/** The `token` and any `secret` that a key starts with. A pasted link often has more after it. */
export function readKey(text) {
  const [, token = "none", secret] = /^([\w-]{32})(?:\.([0-9a-f]{32}))?/.exec(text) ?? [];
  return { token, secret };
}

export const setPageKey = (key) => history.replaceState(null, "", `#${key}`);
