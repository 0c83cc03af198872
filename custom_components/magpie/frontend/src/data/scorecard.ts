/** What `magpie/scorecard` returns. */

import type { Amount } from "./state";

export type Verdict = "skill" | "promising" | "undecided";

export interface Evidence {
  /** 1 is nothing either way. */
  value: number;
  promising_at: number;
  skill_at: number;
  since: string | null;
}

export interface Grades {
  count: number;
  hits: number;
  hit_rate_pct: number | null;
  base_rate_pct: number | null;
}

export interface Band extends Grades {
  low: number | null;
  high: number | null;
}

export interface RoundTrips {
  count: number;
  win_rate_pct: number | null;
  profit: Amount;
  average_win: Amount;
  average_loss: Amount;
  average_holding_seconds: number | null;
}

export interface Scorecard {
  trader_id: string;
  verdict: Verdict;
  evidence: Evidence;
  grades: Grades & { brier: number | null; overlapping: number; ungraded: number; bands: Band[] };
  round_trips: RoundTrips;
  takes_lessons: boolean;
  lessons: string | null;
  versions: { time: string; model: string; text: string }[];
  earlier_records: { until: string; verdict: Verdict; evidence: Evidence; grades: Grades }[];
  last_review: { time: string; ok: boolean; cause: string | null; message: string } | null;
}
