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

export const RANGE_FIELD = {
  name: "range",
  label: "Range shown first",
  selector: {
    select: {
      mode: "dropdown",
      options: Object.entries(RANGES).map(([value, { label }]) => ({ value, label })),
    },
  },
};

/** Check the range in a card's configuration. */
export function configuredRange(range?: Range): Range | undefined {
  if (range && !Object.hasOwn(RANGES, range)) {
    throw new Error(`range must be one of: ${Object.keys(RANGES).join(", ")}`);
  }
  return range;
}

export function rangeButtons(chosen: Range | undefined, choose: (range: Range) => void) {
  return html`<div class="ranges" role="group" aria-label="Range">
    ${Object.entries(RANGES).map(
      ([range, { short, label }]) => html`<button
        aria-label=${label}
        aria-pressed=${range === chosen}
        @click=${() => choose(range as Range)}
      >${short}</button>`,
    )}
  </div>`;
}

export const rangeStyles = css`
  .ranges { display: flex; border-radius: 16px; background: var(--wash); }
  .ranges button { min-width: 40px; height: 32px; border-radius: 16px; color: var(--soft); font-size: 12px; font-weight: 500; text-align: center; }
  .ranges [aria-pressed="true"] { background: color-mix(in srgb, var(--primary-color) 20%, transparent); color: var(--ink); }
  @container (max-width: 400px) { .ranges button { min-width: 30px; } }
`;
