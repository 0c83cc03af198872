/** What the `magpie/backtest/` commands take and return. */

import type { SURVIVAL, Swept } from "../parts/sweep";
import type { Outcome } from "../words";
import type { Amount, Trader } from "./state";
import type { Totals, Trade } from "./trades";

export interface Choices {
  strategies: string[];
  pairs: string[];
  files: string[];
  /** The newest downloaded file of each pair. */
  downloaded: Record<string, string>;
  timeframes: string[];
  years: number;
  max_upload: number;
  providers: string[];
  arms: number;
  currency: string;
  stake: string;
}

export interface DownloadState {
  running?: { pair: string; source: string | null; progress: number; waiting: string | null };
  files?: {
    pair: string;
    file: string;
    source: string;
    interval: string;
    start: string;
    end: string;
    candles: number;
    added: number;
    notes: string[];
  }[];
  failed?: { pair: string; message: string }[];
}

export interface Uploaded {
  file: string;
  rows: number;
  interval: string;
  first: { time: string };
  last: { time: string };
  notes: string[];
}

export interface Estimate {
  start: string;
  end: string;
  interval: string;
  bars: number;
  warnings: string[];
  calls: number;
  cached?: number;
  usd: Amount;
  variants?: number;
  holdout_start?: string | null;
  /** The caps without which it will not start. */
  needs: ("max_cost" | "max_calls")[];
}

export interface Spending {
  calls: number;
  cached: number;
  usd: Amount;
}

export interface Runs {
  running: Progress | null;
  giving_way: boolean;
  runs: (Summary & {
    return_pct: number | null;
    hodler_return_pct: number | null;
    failed: number;
    mostly_failed: boolean;
    /** A sweep is listed by its holdout, if it has one, beside the hodler at its exposure. */
    verdict?: keyof typeof SURVIVAL;
    variants?: number;
    held_out?: boolean;
  })[];
}

export interface Progress {
  name: string;
  progress: number;
  reached: string;
  /** How many variants are done, and of how many. */
  swept?: [number, number];
  /** The provider's words, while a failure is being waited out. */
  outage?: string | null;
  spending: Spending | null;
}

export interface Summary {
  id: string;
  name: string;
  status: "done" | "cancelled" | "stopped" | "failed" | "interrupted";
  created: string;
  start: string;
  end: string;
  masking: "masked" | "contaminated" | null;
}

export interface Run extends Summary, Swept {
  message: string | null;
  reached: string | null;
  interval: string;
  pairs: string[];
  currency: string;
  stake: string;
  fee_pct: { maker: string; taker: string };
  /** A run that 0.1.0 made lacks these four. */
  decider?: string;
  settings?: string;
  models?: string[];
  sources?: Record<string, string>;
  warnings: string[];
  spending: Spending | null;
  traders: Result[];
  /** The brain's. A run that did not finish, or that 0.1.0 made, has neither. */
  trades?: Trade[];
  trade_totals?: Totals;
  /** The monthly reviews that were held in it. */
  reviews?: { name: string; time: string; cause: string | null; lessons: string | null }[];
  /** What `magpie/link` takes, by the file's name. */
  files: Record<string, string>;
  curves: { times: number[]; return_pct: (number | null)[][] } | null;
}

export interface Result {
  name: string;
  role: Trader["role"];
  final_equity: Amount;
  return_pct: number | null;
  sharpe: number | null;
  max_drawdown_pct: number | null;
  win_rate_pct: number | null;
  average_trade_pct: number | null;
  expectancy: Amount;
  fees: Amount;
  exposure_pct: number | null;
  buys: number;
  sells: number;
  outcomes: Partial<Record<Outcome, number>>;
  causes: Record<string, number>;
}
