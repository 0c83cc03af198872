/** One subscription to a portfolio, shared by all the cards that show it. */

import { type Connection, errorText } from "./hass";
import type { Update } from "./state";

type Listener = (update: Update) => void;

const RETRY_MS = 5000;
const feeds = new Map<string | undefined, Feed>();

/** Hear of a portfolio now and at each change. Returns the function that stops it. */
export function follow(connection: Connection, entry: string | undefined, listener: Listener) {
  const feed = feeds.get(entry) ?? new Feed(connection, entry);
  feeds.set(entry, feed);
  feed.listeners.add(listener);
  if (feed.latest) listener(feed.latest);
  return () => {
    feed.listeners.delete(listener);
    if (feed.listeners.size) return;
    feeds.delete(entry);
    feed.close();
  };
}

class Feed {
  readonly listeners = new Set<Listener>();
  latest?: Update;
  private subscription?: Promise<(() => Promise<void>) | undefined>;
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
    this.subscription?.then((end) => end?.()).catch(() => undefined);
    this.forget();
  }

  private readonly forget = () => {
    clearTimeout(this.retry);
    this.subscription = undefined;
  };

  // After a restart the browser is back before Magpie is. The connection would try only once.
  private readonly subscribe = () => {
    this.unsubscribe();
    const message = { type: "magpie/subscribe", config_entry_id: this.entry };
    const attempt: Feed["subscription"] = this.connection
      .subscribeMessage(this.publish, message, { resubscribe: false })
      .catch((error) => {
        if (this.subscription !== attempt) return undefined;
        const unloaded = error?.code === "unknown_command";
        this.publish(
          unloaded ? { status: "none" } : { status: "failed", reason: errorText(error) },
        );
        this.retry = window.setTimeout(this.subscribe, RETRY_MS);
        return undefined;
      });
    this.subscription = attempt;
  };

  private readonly publish = (update: Update) => {
    this.latest = update;
    for (const listener of this.listeners) listener(update);
  };
}
