/** One subscription to a portfolio, shared by all the cards that show it. */

import { type Connection, errorText } from "./hass";
import type { Update } from "./state";

type Listener = (update: Update) => void;

const RETRY_MS = 5000;
const subscriptions = new Map<string | undefined, Subscription>();

/** Hear of a portfolio now and at each change. Returns the function that stops it. */
export function follow(connection: Connection, entry: string | undefined, listener: Listener) {
  const subscription = subscriptions.get(entry) ?? new Subscription(connection, entry);
  subscriptions.set(entry, subscription);
  subscription.listeners.add(listener);
  if (subscription.latest) listener(subscription.latest);
  return () => {
    subscription.listeners.delete(listener);
    if (subscription.listeners.size) return;
    subscriptions.delete(entry);
    subscription.close();
  };
}

class Subscription {
  readonly listeners = new Set<Listener>();
  latest?: Update;
  private pending?: Promise<(() => Promise<void>) | undefined>;
  private retry?: number;

  constructor(
    private readonly connection: Connection,
    private readonly entry: string | undefined,
  ) {
    connection.addEventListener("ready", this.subscribe);
    connection.addEventListener("disconnected", this.forget);
    this.subscribe();
  }

  close(): void {
    this.connection.removeEventListener("ready", this.subscribe);
    this.connection.removeEventListener("disconnected", this.forget);
    this.unsubscribe();
  }

  private unsubscribe(): void {
    this.pending?.then((end) => end?.()).catch(() => undefined);
    this.forget();
  }

  private readonly forget = () => {
    clearTimeout(this.retry);
    this.pending = undefined;
  };

  // After a restart the browser is back before Magpie is. The connection would try only once.
  private readonly subscribe = () => {
    this.unsubscribe();
    const message = { type: "magpie/subscribe", config_entry_id: this.entry };
    const attempt: Subscription["pending"] = this.connection
      .subscribeMessage(this.publish, message, { resubscribe: false })
      .catch((error) => {
        if (this.pending !== attempt) return undefined;
        const unloaded = error?.code === "unknown_command";
        this.publish(
          unloaded ? { status: "none" } : { status: "failed", reason: errorText(error) },
        );
        this.retry = window.setTimeout(this.subscribe, RETRY_MS);
        return undefined;
      });
    this.pending = attempt;
  };

  private readonly publish = (update: Update) => {
    this.latest = update;
    for (const listener of this.listeners) listener(update);
  };
}
