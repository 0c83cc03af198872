/** How an analyst or a council came to a decision, and what analysts expect of each pair. */

import type { Amount } from "./state";

export interface Forecast {
  source: string;
  return_pct: number | null;
  confidence: number | null;
  reason?: string | null;
}

export interface Blend {
  bar: number;
  min_return_pct: number;
  /** The cause of the model's absence. */
  without_model: string | null;
  pairs: {
    pair: string;
    return_pct: number;
    confidence: number;
    probation: boolean;
    sources: (Forecast & { weight: number })[];
  }[];
}

export interface Vote {
  agent: string;
  model: string;
  weight: number;
  action: "buy" | "sell" | "hold" | null;
  confidence: number | null;
  reason: string;
  counted: boolean;
  cause: string | null;
}

export interface Veto {
  agent: string;
  model: string;
  vetoed: boolean;
  reason: string;
  cause: string | null;
}

export interface Council {
  pair: string;
  score: number | null;
  threshold: number;
  floor: number;
  narrative: string | null;
  votes: Vote[];
  veto: Veto | null;
}

export interface Outlook {
  trader: string;
  time: string | null;
  return_pct: number | null;
  confidence: number | null;
  status: "regular" | "probation" | "graduated";
  sources: (Forecast & { trust: number; samples: number; hits: number })[];
}

export interface Market {
  pair: string;
  price: Amount;
  stale: boolean;
  analysts: Outlook[];
}
