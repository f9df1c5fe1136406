import { parse } from "./json";

export class Refusal extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

/** A GET, or with a body a POST. */
export async function call<Result>(
  path: string,
  body?: unknown,
  token = localStorage.getItem("token"),
): Promise<Result> {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const sent = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(`/api/${path}`, { headers, ...sent }).catch(() => {
    throw new Refusal("The designer has stopped. Start it again: unsaved work is kept in this browser.", 0);
  });
  const reply: Untyped = parse(await response.text());
  if (!response.ok)
    throw new Refusal(reply?.message ?? "The designer could not do that. See its terminal.", response.status);
  return reply;
}

/** Exchanges the link's key for a token. A key that is used up leaves the token that this browser has. */
export async function signIn(): Promise<void> {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!key) return;
  history.replaceState(null, "", location.pathname + location.search);
  const session = await call<{ token: string }>("session", {}, key).catch(() => null);
  if (session) localStorage.setItem("token", session.token);
}

export function query(values: Record<string, string>): string {
  return `?${new URLSearchParams(values)}`;
}
