// Requests to the server.

/** The JSON answer to a GET, or to a POST of `body`. A refusal throws, with the server's reason. */
export async function request(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  let response;
  try {
    response = await fetch(path, body && { ...post, body: JSON.stringify(body) });
  } catch {
    throw new Error("The server cannot be reached. Is gofish serve still running?");
  }
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  const reason = answer.error ?? "the server could not do that: its terminal says why";
  throw new Error(reason[0].toUpperCase() + reason.slice(1) + (/[.?]$/.test(reason) ? "" : "."));
}

/** A seat's token lives after the `#`, which browsers keep out of requests and referrers. */
export const pageToken = () => encodeURIComponent(location.hash.slice(1));
export const recordPath = () => `/api/seats/${pageToken()}/record`;
