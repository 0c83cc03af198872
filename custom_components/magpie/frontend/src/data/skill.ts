/** The ranking test: its results in the state, and what the `magpie/audition/` commands return. */

import type { Estimate, Spending } from "./backtests";

type Finding = "yes" | "no" | "undecided";

/** Percentages are of a day. */
export interface Edge {
  sentence: string;
  asked: number;
  answered: number;
  edge_pct: number | null;
  low_pct: number | null;
  high_pct: number | null;
  hurdle_pct: number;
  beats_chance: Finding;
  pays_fees: Finding;
}

export interface LiveEdge extends Edge {
  status: "no_model" | "off" | "paused" | "waiting" | "answered" | "failed";
  time: string | null;
  next_time: string | null;
  ranking: string[];
  reason: string;
  cause: string | null;
  message: string;
  unscored: number;
  controls: Record<string, Edge>;
}

export interface Skill {
  sentence: string;
  source: "live" | "audition" | null;
  provider: string | null;
  model: string | null;
  audition: Audition | null;
  auditions: Audition[];
}

export interface Candidate {
  provider: string;
  model: string;
}

export interface Audition extends Edge, Candidate {
  strategy: string;
  time: string;
  status: "done" | "cancelled" | "stopped";
  message: string;
  controls: Record<string, Edge>;
}

export interface AuditionProgress extends Candidate {
  asked: number;
  questions: number;
  progress: number;
  /** The provider's words, during a rate limit. */
  waiting: string | null;
  spending: Spending;
}

export interface Auditions {
  running: AuditionProgress[];
  /** Whether they are waiting for a slot to end. */
  giving_way: boolean;
}

export interface AuditionEstimate extends Pick<Estimate, "calls" | "usd" | "needs" | "warnings"> {
  questions: number;
  models: (Candidate & Pick<Estimate, "usd">)[];
}
