/** The periods that a card can show, and the buttons that choose one. */

import { css, html } from "lit";

export const RANGES = {
  day: { short: "1D", label: "Day", days: 1 },
  week: { short: "1W", label: "Week", days: 7 },
  month: { short: "1M", label: "Month", days: 30 },
  year: { short: "1Y", label: "Year", days: 365 },
  all: { short: "All", label: "All time", days: undefined },
};
export type Range = keyof typeof RANGES;

type Ranges = Record<string, { short: string; label: string }>;

export function rangeField(ranges: Ranges) {
  const options = Object.entries(ranges).map(([value, { label }]) => ({ value, label }));
  return {
    name: "range",
    label: "Range shown first",
    selector: { select: { mode: "dropdown", options } },
  };
}

export const RANGE_FIELD = rangeField(RANGES);

/** Check the range in a card's configuration. */
export function configuredRange<R extends string>(
  range?: R,
  ranges: Ranges = RANGES,
): R | undefined {
  if (range && !Object.hasOwn(ranges, range)) {
    throw new Error(`range must be one of: ${Object.keys(ranges).join(", ")}`);
  }
  return range;
}

export function rangeButtons<R extends string = Range>(
  chosen: R | undefined,
  choose: (range: R) => void,
  ranges: Ranges = RANGES,
) {
  return html`<div class="ranges" role="group" aria-label="Range">
    ${Object.entries(ranges).map(
      ([range, { short, label }]) => html`<button
        aria-label=${label}
        aria-pressed=${range === chosen}
        @click=${() => choose(range as R)}
      >${short}</button>`,
    )}
  </div>`;
}

export const rangeStyles = css`
  .ranges { display: flex; border-radius: 16px; background: var(--wash); }
  .ranges button { min-width: 40px; padding: 0 6px; height: 32px; border-radius: 16px; color: var(--soft); font-size: 12px; font-weight: 500; text-align: center; }
  .ranges [aria-pressed="true"] { background: color-mix(in srgb, var(--primary-color) 20%, transparent); color: var(--ink); }
  @container (max-width: 400px) { .ranges button { min-width: 30px; } }
`;
