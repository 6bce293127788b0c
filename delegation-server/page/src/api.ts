// Requests to the HTTP API. None throws: a failure is a reply with `success: false`.

import type { Reply } from "./types";

const TOKEN_KEY = "agent-tk-token";

/** A reply whose own fields may be missing, as they are from a refusal. `lost` means that none came. */
export type Answer<T> = Reply & Partial<T> & { lost?: true; unavailable?: true };

/** The token lasts as long as the tab. */
export const token = {
  get: (): string | null => sessionStorage.getItem(TOKEN_KEY),
  set: (text: string): void => sessionStorage.setItem(TOKEN_KEY, text),
  forget: (): void => sessionStorage.removeItem(TOKEN_KEY),
};

export function request(path: string, init: RequestInit = {}): Promise<Response> {
  const given = token.get();
  return fetch(`api/${path}`, { ...init, headers: given ? { authorization: `Bearer ${given}` } : {} });
}

/** Calls one of the server's services. */
export async function call<T = object>(service: string, body: object = {}): Promise<Answer<T>> {
  try {
    return await (await request(service, { method: "POST", body: JSON.stringify(body) })).json();
  } catch {
    return { success: false, message: "The server did not answer.", lost: true } as Answer<T>;
  }
}

/** Calls one agent's own service, on `agent-tk/SERVICE/AGENT`. */
export function callAgent<T = object>(agent: string, service: string, body: object = {}): Promise<Answer<T>> {
  return call<T>(`agents/${encodeURIComponent(agent)}/${service}`, body);
}

/** Calls every agent that has a service, on `agent-tk/SERVICE`. It takes half a second. */
export function callFleet<T = object>(
  service: string,
  body: object = {},
): Promise<Answer<{ replies: Answer<T & { agent: string }>[] }>> {
  return call(`fleet/${service}`, body);
}

/** A version 4 UUID. `crypto.randomUUID` is missing from pages on plain HTTP. */
export function freshId(): string {
  const digit = (): number => (crypto.getRandomValues(new Uint8Array(1))[0] ?? 0) % 16;
  return "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, () => digit().toString(16));
}
