/** Own rules and sweeps on the Backtest card: their fields, their result, and racing one. */

import { css, html, LitElement, nothing, type PropertyValues } from "lit";
import { customElement, property, state } from "lit/decorators.js";
import { errorText, type Read } from "../data/hass";
import { type Format, trend } from "../format";
import { shared } from "../styles";
import type { Look } from "../words";
import { alert, refusalAlert, select } from "./bits";

type Params = Record<string, number | string>;
type Part = "before" | "holdout";

interface Period {
  /** Whose figures these are. A holdout in folds has one winner for each. */
  params?: Params;
  folds?: Period[];
  start: string;
  end: string;
  return_pct: number;
  hodler_same_exposure_pct: number;
  median_return_pct: number;
}

interface Variant extends Record<Part, { return_pct: number } | null> {
  params: Params;
  buys: number;
}

interface Sweep extends Record<Part, Period | null> {
  axes: Record<string, (number | string)[]>;
  winner: number | null;
  params: Params | null;
  verdict: keyof typeof SURVIVAL;
  sentence: string;
}

/** What a run has, if it was a rule or a sweep. */
export interface Swept {
  id: string;
  can_race?: boolean;
  sweep?: Sweep;
  variants?: Variant[];
}

export interface SweepRequest {
  rule?: typeof EXAMPLE;
  sweep?: Record<string, string>;
  holdout?: number;
  folds?: number;
}

export const SURVIVAL = {
  survived: { word: "Survived", tone: "good" },
  unproven: { word: "May be luck", tone: "warning" },
  lost: { word: "Did not survive", tone: "bad" },
  no_gain: { word: "No gain", tone: "bad" },
  untested: { word: "Untested", tone: "warning" },
} satisfies Record<string, Look>;

const EXAMPLE = { timeframe: "1d", buy: "rsi(14) < 30", sell: "rsi(14) > 70" };
const SWEPT_EXAMPLE = { timeframe: "1d", buy: "rsi(n) < level", sell: "rsi(n) > 100 - level" };
const PARTS: [Part, string][] = [
  ["before", "Before the holdout"],
  ["holdout", "Holdout"],
];

// A new arm restarts the portfolio, and the card is then drawn afresh.
let lastRaced: { run_id: string; variant?: number; outcome: Promise<unknown> } | undefined;

/** Fires `changed` with its part of the request. */
@customElement("magpie-sweep-fields")
export class SweepFields extends LitElement {
  @state() private writing = false;
  @state() private sweeping = false;
  @state() private edits: Partial<typeof EXAMPLE> = {};
  @state() private values?: string;
  private holdout = 30;
  private folds = 1;

  private get rule() {
    return { ...(this.sweeping ? SWEPT_EXAMPLE : EXAMPLE), ...this.edits };
  }

  private get grid() {
    return this.values ?? (this.writing ? "n=7,14,21; level=20..45:5" : "decider.span=10..60:5");
  }

  protected override render() {
    const input = (label: string, value: string | number, set: (text: string) => void, size = "") =>
      html`<label class=${size}><span class="small">${label}</span><input required spellcheck="false"
        autocapitalize="off" type=${typeof value === "number" ? "number" : "text"} .value=${`${value}`}
        @input=${(event: Event) => this.change(() => set((event.target as HTMLInputElement).value))} /></label>`;
    const toggle = (label: string, key: "writing" | "sweeping") =>
      html`<label class="toggle row"><input type="checkbox" @change=${() => this.change(() => (this[key] = !this[key]))} />${label}</label>`;
    const part = (label: string, key: keyof typeof EXAMPLE, size = "") =>
      input(label, this.rule[key], (text) => (this.edits = { ...this.edits, [key]: text }), size);
    return [
      toggle("Write a rule, in place of the strategy", "writing"),
      this.writing
        ? html`<div class="row wrap">
            ${part("Buy when", "buy", "wide")}${part("Sell when", "sell", "wide")}${part("Candle size", "timeframe")}
          </div>
          <p class="small">Use open, high, low, close and volume, with sma, ema, rsi, atr, highest, lowest, change, crosses_above and crosses_below.</p>`
        : nothing,
      toggle("Sweep a grid of values", "sweeping"),
      this.sweeping
        ? html`<div class="row wrap">
            ${input("Values to try", this.grid, (text) => (this.values = text), "wide")}
            ${input("Held out (%)", this.holdout, (text) => (this.holdout = Number(text)))}
            ${input("Folds", this.folds, (text) => (this.folds = Number(text)))}
          </div>`
        : nothing,
    ];
  }

  private change(apply: () => void): void {
    apply();
    const axes = this.grid.split(";").filter((axis) => axis.trim());
    const named = axes.map((axis) => axis.split("=")).map(([n, v]) => [n?.trim(), v ?? ""]);
    const detail: SweepRequest = {
      rule: this.writing ? this.rule : undefined,
      sweep: this.sweeping ? Object.fromEntries(named) : undefined,
      holdout: this.sweeping ? this.holdout : undefined,
      folds: this.sweeping ? this.folds : undefined,
    };
    this.dispatchEvent(new CustomEvent("changed", { detail }));
  }

  static override styles = [
    shared,
    css`
      :host { grid-column: 1 / -1; display: grid; gap: 8px; }
      div label { flex: 1 1 90px; }
      div .wide { flex: 3 1 220px; }
      .toggle { min-height: 32px; }
      .toggle input { flex: none; width: 18px; height: 18px; margin: 0; accent-color: var(--primary-color); }
    `,
  ];
}

/** A sweep's verdict and grid, and for any rule the button that adds it as an arm. */
@customElement("magpie-sweep-result")
export class SweepResult extends LitElement {
  @property({ attribute: false }) run!: Swept;
  @property({ attribute: false }) format!: Format;
  @property({ attribute: false }) read!: Read;
  @property({ attribute: false }) admin = false;
  @state() private chosen?: number;
  @state() private busy = false;
  @state() private outcome?: unknown;

  protected override willUpdate(changed: PropertyValues): void {
    if (!changed.has("run")) return;
    this.chosen = this.run.sweep && (this.run.sweep.winner ?? 0);
    const last = lastRaced;
    if (last?.run_id !== this.run.id) return;
    this.chosen = last.variant;
    last.outcome.then((outcome) => (this.outcome = outcome));
  }

  protected override render() {
    const { sweep, variants = [], can_race } = this.run;
    const winner = sweep?.holdout?.folds ? "last fold's winner" : "winner";
    const names = variants.map(
      ({ params }, place) =>
        [`${place}`, `${label(params)}${place === sweep?.winner ? ` (${winner})` : ""}`] as const,
    );
    return html`<div class="stack">
      ${sweep ? this.sweep(sweep, variants) : nothing}
      <div class="row wrap">
        ${sweep ? html`<div class="choice">${select("Variant", `${this.chosen}`, names, (place) => this.choose(Number(place)))}</div>` : nothing}
        ${can_race && this.admin ? html`<button class="button" ?disabled=${this.busy} @click=${this.race}>Add as an arm</button>` : nothing}
      </div>
      ${this.outcome}
      ${sweep ? html`<h3 class="ruled">${sweep.params ? `The ${winner}` : "The first variant"} over the whole period</h3>` : nothing}
    </div>`;
  }

  private sweep(sweep: Sweep, variants: Variant[]) {
    const { format } = this;
    const folds = sweep.holdout?.folds ?? [];
    const periods: (readonly [string, Period | null])[] = [
      ...PARTS.map(([part, title]) => [title, sweep[part]] as const),
      ...folds.map((fold, n) => [`Fold ${n + 1}`, fold] as const),
    ];
    const cell = (value: number) =>
      html`<td class="number ${trend(value)}">${format.change(value, 1)}</td>`;
    const rows = periods.map(
      ([title, period]) =>
        period &&
        html`<tr><td>${title}${folds.length && period.params ? `: ${label(period.params)}` : ""}<p class="small">${format.period(period.start, period.end)}</p></td>
          ${[period.return_pct, period.hodler_same_exposure_pct, period.median_return_pct].map(cell)}</tr>`,
    );
    return html`${alert(SURVIVAL[sweep.verdict].tone, sweep.sentence)}
      ${sweep.before ? html`<table><tr><th></th><th class="figure">Winner</th><th class="figure">Hodler, same exposure</th><th class="figure">Median variant</th></tr>${rows}</table>` : nothing}
      <div class="grids">${PARTS.map(([part, title]) => (variants[0]?.[part] ? this.grid(sweep, variants, part, title) : nothing))}</div>`;
  }

  /** The last name runs across, and the others down. */
  private grid({ axes }: Sweep, variants: Variant[], part: Part, title: string) {
    const [across = "", values = []] = Object.entries(axes).at(-1) ?? [];
    const gains = variants.map((variant) => variant[part]?.return_pct ?? 0);
    const largest = Math.max(...gains.map(Math.abs)) || 1;
    const cells = gains.map(
      (
        gain,
        place,
      ) => html`<i class="${gain < 0 ? "down" : "up"} ${place === this.chosen ? "chosen" : ""}"
        style="--shade: ${Math.round((100 * Math.abs(gain)) / largest)}%" @click=${() => this.choose(place)}
        title="${label(variants[place]?.params)}: ${this.format.change(gain, 1)}"></i>`,
    );
    const rows = variants.flatMap(({ params: { [across]: _, ...others } }, place) =>
      place % values.length
        ? []
        : html`<span class="small clip">${label(others)}</span><div>${cells.slice(place, place + values.length)}</div>`,
    );
    const gain = gains[this.chosen ?? 0];
    return html`<div>
      <p class="row"><span class="grow clip">${title} <span class="small">${label(variants[this.chosen ?? 0]?.params)}</span></span><span class="number strong ${trend(gain)}">${this.format.change(gain, 1)}</span></p>
      <div class="heat" role="img" aria-label="${title}: each variant's return">${rows}
        <span></span><div class="small"><span>${label({ [across]: values[0] ?? "" })}</span><span>${values.at(-1)}</span></div>
      </div>
    </div>`;
  }

  private choose(place: number): void {
    this.chosen = place;
    this.outcome = lastRaced = undefined;
  }

  private async race(): Promise<void> {
    this.busy = true;
    const asked = { run_id: this.run.id, variant: this.chosen };
    const outcome = this.read<{ name: string; strategy: string }>("backtest/add_arm", asked).then(
      ({ name, strategy }) =>
        alert(
          "good",
          `${name} has joined the race`,
          html`<p>It trades on paper, by ${strategy}.</p>`,
        ),
      (error) => refusalAlert(errorText(error)),
    );
    lastRaced = { ...asked, outcome };
    this.outcome = await outcome;
    this.busy = false;
  }

  static override styles = [
    shared,
    css`
      .figure { text-align: end; }
      .choice { flex: 1 1 180px; min-width: 0; }
      .grids { display: grid; grid-template-columns: repeat(auto-fit, minmax(220px, 1fr)); gap: 16px; }
      .heat { display: grid; grid-template-columns: auto minmax(60%, 1fr); gap: 1px 4px; max-height: 320px; overflow-y: auto; padding: 2px; }
      .heat div { display: flex; justify-content: space-between; }
      i { flex: 1; min-height: 22px; cursor: pointer; background: color-mix(in srgb, var(--tone) var(--shade), var(--wash)); }
      .chosen { outline: 2px solid var(--ink); z-index: 1; }
    `,
  ];
}

function label(params: Params = {}): string {
  return Object.entries(params)
    .map(([name, value]) => `${name.replace(/^decider\./, "")}=${value}`)
    .join(", ");
}
