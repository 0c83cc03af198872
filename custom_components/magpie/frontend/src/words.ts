/** The word, icon and tone of each outcome and status. */

import {
  mdiAlertCircle,
  mdiArchiveOutline,
  mdiCloseOctagonOutline,
  mdiEyeOutline,
  mdiHandBackLeftOutline,
  mdiHelpCircleOutline,
  mdiPauseCircleOutline,
  mdiPlayCircleOutline,
  mdiPowerPlugOffOutline,
  mdiSeatOutline,
  mdiStopCircle,
  mdiSwapHorizontal,
  mdiTimerSandEmpty,
  mdiToggleSwitchOutline,
} from "@mdi/js";
import words from "./words.json";

/** The build copies these from the integration's translations. */
declare const CAUSE_WORDS: Record<string, string>;

export type Tone = "neutral" | "accent" | "good" | "warning" | "bad";
export type Outcome = keyof typeof words.outcomes;
export type Status = keyof typeof words.statuses;

export interface Look {
  word: string;
  icon?: string;
  tone: Tone;
}

// Only a chosen wait is neutral: whatever kept a trader from acting has a colour.
const OUTCOME_LOOKS: Record<Outcome, [string, Tone]> = {
  traded: [mdiSwapHorizontal, "accent"],
  held: [mdiPauseCircleOutline, "neutral"],
  unfilled: [mdiTimerSandEmpty, "warning"],
  rejected: [mdiCloseOctagonOutline, "warning"],
  blocked: [mdiHandBackLeftOutline, "warning"],
  failed: [mdiAlertCircle, "bad"],
  missed: [mdiPowerPlugOffOutline, "bad"],
  observed: [mdiEyeOutline, "accent"],
  switched: [mdiToggleSwitchOutline, "accent"],
};
const STATUS_LOOKS: Record<Status, [string, Tone]> = {
  active: [mdiPlayCircleOutline, "good"],
  on_fallback: [mdiSwapHorizontal, "warning"],
  halted: [mdiStopCircle, "warning"],
  not_answering: [mdiAlertCircle, "bad"],
  failing: [mdiAlertCircle, "bad"],
  standing_aside: [mdiSeatOutline, "warning"],
  retired: [mdiArchiveOutline, "neutral"],
};

export const WAITS = {
  prices: "Waiting for prices",
  model: "Waiting for the model",
  order: "Waiting for an order",
};

export const OUTCOMES = Object.keys(words.outcomes) as Outcome[];

export function outcomeLook(outcome: Outcome): Look {
  return look(words.outcomes[outcome] ?? sentence(outcome), OUTCOME_LOOKS[outcome]);
}

export function statusLook(status: Status): Look {
  return look(words.statuses[status] ?? sentence(status), STATUS_LOOKS[status]);
}

export function originWords(origin: string): string {
  return lookUp(words.origins, origin);
}

/** Words for a cause, or for the reason behind a status, which may be a sentence already. */
export function causeWords(cause: string): string {
  if (cause.includes(" ")) return cause;
  return lookUp({ ...CAUSE_WORDS, ...words.reasons }, cause);
}

/** A model keeps its name, and a rule is described. */
export function modelWords(label: string): string {
  return ruleWords(label) ?? label;
}

/** Undefined for a model, which must not be credited with a row that it did not answer. */
export function ruleWords(label: string): string | undefined {
  if (/^ema\d+$/.test(label)) return `Rule: follows the trend (${label})`;
  return Object.hasOwn(words.rules, label) ? lookUp(words.rules, label) : undefined;
}

/** A user's own news feed is named `rss:<host>#<hash>`, and an entity keeps its id. */
export function feedName(feed: string): string {
  return /^rss:(.*)#/.exec(feed)?.[1] ?? (feed.includes(".") ? feed : lookUp(words.feeds, feed));
}

/** "take_profit" becomes "Take profit". */
export function sentence(key: string): string {
  return key.charAt(0).toUpperCase() + key.slice(1).replaceAll("_", " ");
}

// A page that stayed open through an update may meet a value that it has no words for.
function look(word: string, known?: [string, Tone]): Look {
  const [icon, tone] = known ?? [mdiHelpCircleOutline, "warning"];
  return { word, icon, tone };
}

function lookUp(table: Record<string, string>, key: string): string {
  return (Object.hasOwn(table, key) && table[key]) || sentence(key);
}
