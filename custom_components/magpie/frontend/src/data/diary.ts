/** What `magpie/diary` and `magpie/row` return. */

import type { Outcome } from "../words";
import type { Blend, Council } from "./forecasts";
import type { Amount } from "./state";

export interface Page {
  rows: Row[];
  next: number | null;
}

export interface Row {
  id: number;
  time: string;
  trader: string;
  sleeve: string;
  slot: string | null;
  outcome: Outcome;
  cause: string | null;
  message: string;
  origin: string;
  model: string | null;
  action: "buy" | "sell" | null;
  pair: string | null;
  confidence: number | null;
  reason: string;
  price: Amount;
  asked: Amount;
  allowed: Amount;
  fill: { volume: string; price: string; cost: string; fee: string } | null;
  tries: number;
  retry_at: string | null;
  count: number;
  since: string | null;
  missing_feeds: string[];
  /** On a folded page, the run of holds that ends with this row. */
  holds?: Holds | null;
}

export interface Holds {
  rows: number;
  slots: number;
  first_id: number;
  since: string;
}

export interface OpenedRow extends Row {
  detail: { blend?: Blend; council?: Council; other_votes?: Council[] } | null;
  /** Only for admins. */
  attempts?: Attempt[];
}

export interface Attempt {
  time: string;
  seconds: number;
  provider: string;
  model: string;
  system: string;
  user: string;
  reply: string;
  cause: string | null;
  input_tokens: number | null;
  output_tokens: number | null;
  cost_usd: Amount;
  cost_estimated: boolean;
}
