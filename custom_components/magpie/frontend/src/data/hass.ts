/** The part of Home Assistant's frontend that the cards rely on. */

export type Message = { type: string } & Record<string, unknown>;

/** Sends one of Magpie's websocket commands about a card's portfolio. */
export type Read = <T>(command: string, fields?: object) => Promise<T>;

export interface Connection {
  subscribeMessage<T>(
    callback: (event: T) => void,
    message: Message,
    options: { resubscribe: boolean },
  ): Promise<() => Promise<void>>;
  addEventListener(event: "ready" | "disconnected", listener: () => void): void;
  removeEventListener(event: "ready" | "disconnected", listener: () => void): void;
}

export interface Locale {
  language: string;
  number_format: string;
  time_format: string;
  time_zone: "local" | "server";
}

export interface Hass {
  connection: Connection;
  connected: boolean;
  config: { time_zone: string; state: string; components: string[] };
  devices: Record<string, { name: string | null; identifiers: [string, string][] }>;
  locale: Locale;
  states: Record<string, { state: string } | undefined>;
  themes: unknown;
  user?: { is_admin: boolean };
  callWS<T>(message: Message): Promise<T>;
  fetchWithAuth(path: string, init: RequestInit): Promise<Response>;
}

/** Perform an action, such as `switch.turn_on`. */
export async function perform(hass: Hass, action: string, data: object): Promise<void> {
  await hass.callWS(actionCall(action, data));
}

/** Perform an action, and return its response. */
export async function responseOf<T>(hass: Hass, action: string, data: object): Promise<T> {
  const message = { ...actionCall(action, data), return_response: true };
  return (await hass.callWS<{ response: T }>(message)).response;
}

function actionCall(action: string, service_data: object): Message {
  const [domain, service] = action.split(".");
  return { type: "call_service", domain, service, service_data };
}

/** Say what went wrong. A lost connection rejects with a bare number. */
export function errorText(error: unknown): string {
  const failure = error as { message?: string; error?: { message?: string } } | undefined;
  return failure?.message ?? failure?.error?.message ?? "Home Assistant did not answer.";
}

/** Follow a link to another page of Home Assistant without reloading it. */
export function navigate(event: MouseEvent): void {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", (event.currentTarget as HTMLAnchorElement).href);
  window.dispatchEvent(new CustomEvent("location-changed", { detail: { replace: false } }));
}
