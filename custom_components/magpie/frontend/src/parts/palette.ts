/** The colours of traders and coins, the same on every card.  */

import type { Portfolio, Trader } from "../data/state";

const HUES = [
  "orange",
  "purple",
  "light-green",
  "pink",
  "brown",
  "indigo",
  "amber",
  "teal",
  "lime",
  "deep-purple",
];

export const NEUTRAL = "var(--grey-color)";

export function hue(position: number): string {
  return `var(--${HUES[position % HUES.length]}-color)`;
}

export function traderColour(traders: Pick<Trader, "id" | "role">[], id: string): string {
  const position = traders.filter(({ role }) => role === "arm").findIndex((arm) => arm.id === id);
  if (position >= 0) return hue(position);
  return traders[0]?.id === id ? "var(--primary-color)" : NEUTRAL;
}

export function coinColour(portfolio: Portfolio, pair: string): string {
  return hue(
    Math.max(
      0,
      portfolio.universe.findIndex((coin) => coin.pair === pair),
    ),
  );
}
