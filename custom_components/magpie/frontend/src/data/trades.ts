/** What `magpie/trades` and `magpie/trade_chart` return. A backtest's trades have the same shape. */

import type { Amount } from "./state";

export interface Trade {
  /** A backtest's trades have none. */
  id?: number;
  sleeve: string;
  pair: string;
  opened: string;
  closed: string;
  volume: string;
  entry_price: string;
  exit_price: string;
  cost: string;
  proceeds: string;
  fees: string;
  profit: string;
  profit_pct: number | null;
  origin: string;
  buy_reason: string;
  sell_reason: string;
}

export interface Sums {
  count: number;
  win_rate_pct: number | null;
  profit: string;
  fees: string;
  average_holding_seconds: number | null;
}

export type Split = "pair" | "sleeve" | "origin";
export type Totals = Sums & Record<`by_${Split}`, Record<string, Sums>>;

export interface TradePage {
  trades: Trade[];
  next: number | null;
  totals: Totals;
}

export interface TradePrices {
  timeframe: number;
  candles: [time: number, open: number, high: number, low: number, close: number][];
  stop: Amount;
}
