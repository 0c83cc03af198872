/** What `magpie/subscribe` sends. Amounts are strings, times are ISO, and null is unknown. */

import type { Outcome, Status, WAITS } from "../words";
import type { Row } from "./diary";
import type { Market } from "./forecasts";
import type { Verdict } from "./scorecard";
import type { LiveEdge, Skill } from "./skill";

export type Amount = string | null;

export type Update =
  | Running
  | { status: "none" | "removed" }
  | { status: "disabled"; name: string }
  | { status: "starting"; name: string; halt_entity_id: string | null }
  | { status: "failed"; name?: string; reason: string | null; halt_entity_id?: string | null };

export interface Running {
  status: "running";
  revision: number;
  halt_entity_id: string | null;
  pause_entity_id: string | null;
  portfolio: Portfolio;
}

export interface Portfolio {
  config_entry_id: string;
  name: string;
  money: "simulated" | "paper" | "live";
  currency: string;
  halted: boolean;
  halt_reason: string | null;
  paused: boolean;
  profit_today: Amount;
  next_cycle: string | null;
  last_decision: Row | null;
  problems: Problem[];
  universe: Coin[];
  holdings: { pair: string; value: Amount; stale: boolean }[];
  /** The brain comes first, and retired traders last. */
  traders: [Trader, ...Trader[]];
  leaderboard: Leaderboard;
  skill: Skill;
  ranking: { top: number; time: string | null; error: string | null } | null;
  feeds: Feed[];
  markets: Market[];
  stops: Stop[];
  ai_cost: Costs & { budget_usd: Amount };
}

export interface Problem {
  key: string;
  repair: boolean;
  title: string;
  description: string;
}

export interface Coin {
  pair: string;
  price: Amount;
  stale: boolean;
  why: string;
  rank: number | null;
  /** Named only if not every trader may buy it. */
  traders: string[];
}

export interface Feed {
  name: string;
  status: "ok" | "waiting" | "failing" | "dead" | "no_key" | "offline";
  failing_since: string | null;
  error: string | null;
}

export interface Stop {
  trader_id: string;
  sleeve: string;
  pair: string;
  level: string;
  confirmed: boolean;
}

export interface Cost {
  usd: Amount;
  estimated: boolean;
  calls: number;
  unknown_calls: number;
}

export interface Costs {
  month: Cost;
  total: Cost;
}

export interface Trader {
  id: string;
  name: string;
  role: "brain" | "arm" | "hodler";
  model: string;
  status: Status;
  status_reason: string | null;
  joined: string;
  retired?: string;
  equity: Amount;
  put_in: Amount;
  profit: Amount;
  profit_after_ai: Amount;
  stale?: boolean;
  cash: Amount;
  fees?: Amount;
  return_pct: number | null;
  drawdown_pct?: number | null;
  vs_hodl_pct?: number | null;
  sleeves: Sleeve[];
  edge: LiveEdge;
  verdict: Verdict;
  evidence: { since: string };
  ai_cost: Costs;
  own_rules: boolean;
  status_message?: string | null;
  /** A council's own. */
  reflections?: { time: string; pair: string; profit: string; text: string }[];
  weekly_summary?: { time: string; text: string } | null;
}

export interface Sleeve {
  name: string;
  mandate: string;
  vault: boolean;
  equity: Amount;
  cash: string;
  mark: string;
  skimmed: string;
  next_slot: string | null;
  outcome: Outcome | null;
  cause: string | null;
  waiting_for: keyof typeof WAITS | null;
  holdings: Holding[];
}

export interface Holding {
  pair: string;
  volume: string;
  cost: string;
  value: Amount;
  gain: Amount;
  since: string;
  reason: string;
}

export interface Leaderboard {
  since: string;
  rows: Standing[];
}

export interface Standing {
  id: string;
  name: string;
  role: Trader["role"];
  model: string;
  status: Status;
  status_reason: string | null;
  rank: number | null;
  provisional: boolean;
  since: string;
  return_pct: number | null;
  total_return_pct: number | null;
  return_after_ai_pct: number | null;
  ai_cost: Amount;
  ai_cost_estimated: boolean;
  vs_brain_pct: number | null;
  vs_hodl_pct: number | null;
  drawdown_pct: number | null;
  trades: number | null;
  fees: Amount;
  answered_pct: number | null;
  verdict: Verdict;
}

/** What `magpie/profit` returns. */
export interface Attribution {
  trader_id: string;
  start: string;
  end: string;
  parts: Parts | null;
  fee_pace: FeePace | null;
  unknown_calls: number;
}

/** Signed amounts in cents, which add up to the two totals. */
export interface Parts {
  market: string;
  timing: string;
  fees: string;
  profit: string;
  ai: Amount;
  profit_after_ai: Amount;
  mix_pct: Record<string, number>;
}

export interface FeePace {
  days: number;
  paid: string;
  yearly: string;
  yearly_pct: number | null;
}

/** What `magpie/curves` returns. Each list has an item for each of `times`, in seconds. */
export interface Curves {
  times: number[];
  traders: Record<
    string,
    { return_pct: (number | null)[]; equity: (number | null)[]; unable: (string | null)[] }
  >;
  trades: { index: number; action: "buy" | "sell"; pairs: Record<string, number> }[];
}
