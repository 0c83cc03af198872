/** Describes a backtest, shows what it will take, and starts it. */

import { Task } from "@lit/task";
import { css, html, LitElement, nothing } from "lit";
import { customElement, property, state } from "lit/decorators.js";
import type { Choices, Estimate } from "../data/backtests";
import { errorText, type Read } from "../data/hass";
import { coin, type Format } from "../format";
import { shared } from "../styles";
import { sentence } from "../words";
import { alert, caveats, dotted, loaded, select } from "./bits";
import "./sweep";
import type { SweepRequest } from "./sweep";

interface Request extends SweepRequest {
  strategy?: string;
  start?: string;
  end?: string;
  source?: string;
  candles?: Record<string, string>;
  dates?: string;
  decimal?: string;
  stake?: string;
  fee?: string;
  provider?: string;
  model?: string;
  arms?: boolean;
  mask?: boolean;
}

// For a file that could be read in two ways.
const HINTS = {
  dates: { label: "Dates in the files", day_first: "Day first", month_first: "Month first" },
  decimal: { label: "Decimal sign", point: "Point", comma: "Comma" },
};
const INPUT = {
  start: "date",
  end: "date",
  stake: "number",
  fee: "number",
  model: "text",
};
const CAPS = {
  max_cost: { label: "Cap on spending (USD)", min: "0.01", step: "0.01" },
  max_calls: { label: "Cap on model calls", min: "1", step: "1" },
};

export const formStyles = css`
  fieldset {
    display: grid; grid-template-columns: repeat(auto-fill, minmax(clamp(140px, 24%, 240px), 1fr)); gap: 8px;
    min-width: 0; margin: 0; padding: 0; border: 0;
  }
  .actions { justify-content: flex-end; }
`;

/** Fires `closed` when the run has started, or the user has thought better of it. */
@customElement("magpie-backtest-form")
export class BacktestForm extends LitElement {
  @property({ attribute: false }) format!: Format;
  @property({ attribute: false }) read!: Read;
  /** The files to begin with, by pair. */
  @property({ attribute: false }) candles?: Record<string, string>;
  @state() private request: Request = {};
  @state() private otherPairs: string[] = [];
  /** Of the request as it stands. Any change drops it, so that what starts is what was priced. */
  @state() private estimate?: Estimate;
  @state() private refusal?: string;
  @state() private busy = false;

  private readonly choices = new Task(this, {
    args: () => [],
    task: () => this.read<Choices>("backtest/choices"),
  });

  protected override willUpdate(): void {
    if (!this.hasUpdated) this.request = { candles: this.candles };
  }

  protected override render() {
    return loaded(
      this.choices,
      (choices) => html`<form class="stack" @submit=${this.submit}>
        <fieldset ?disabled=${this.busy}>${this.fields(choices)}</fieldset>
        ${this.estimate ? this.plan(this.estimate) : nothing}
        ${this.refusal ? alert("bad", "This cannot be run", html`<p>${this.refusal}</p>`) : nothing}
        ${this.busy ? html`<p class="small" role="status">Loading candles.</p>` : nothing}
        <div class="actions row">
          <button type="button" class="button" @click=${this.close}>Close</button>
          <button class="button filled accent" ?disabled=${this.busy}>${this.estimate ? "Start" : "Estimate"}</button>
        </div>
      </form>`,
    );
  }

  private fields({
    strategies,
    pairs,
    files,
    downloaded,
    providers,
    arms,
    currency,
    stake,
  }: Choices) {
    const { request } = this;
    const fromFiles = Boolean(request.candles);
    const offered = new Set([
      ...pairs,
      ...Object.keys({ ...downloaded, ...this.candles }),
      ...this.otherPairs,
    ]);
    const addCoin = ({ target }: { target: HTMLInputElement }) => {
      const name = target.value.trim().toUpperCase();
      if (name) this.otherPairs = [...this.otherPairs, `${coin(name)}/${currency}`];
      target.value = "";
    };
    const named = (names: string[], label: (name: string) => string = String) =>
      names.map((name) => [name, label(name)] as const);
    const sources: [string, string][] = [
      ["venue", "The venue"],
      ["archive", "Magpie's archive"],
    ];
    if (files.length) sources.push(["files", "My files"]);
    return [
      menu(
        "Strategy",
        request.strategy ?? "",
        [["", "The brain's"], ...named(strategies, strategyWords)],
        (strategy) => this.change({ strategy: strategy || undefined }),
      ),
      menu("Candles", fromFiles ? "files" : (request.source ?? "venue"), sources, (source) => {
        const own = Object.entries(downloaded).filter(([pair]) => pairs.includes(pair));
        this.change({
          source: source === "files" ? undefined : source,
          candles: source === "files" ? Object.fromEntries(own) : undefined,
        });
      }),
      this.input("From", "start"),
      this.input("To", "end"),
      (fromFiles ? [...offered] : []).map((pair) =>
        menu(
          `${pair.endsWith(`/${currency}`) ? coin(pair) : pair} file`,
          request.candles?.[pair] ?? "",
          [["", "Leave out"], ...named(files)],
          (file) => {
            const chosen = Object.entries({ ...request.candles, [pair]: file }).filter(
              ([, name]) => name,
            );
            this.change({ candles: Object.fromEntries(chosen) });
          },
        ),
      ),
      fromFiles
        ? [
            field("Another coin", html`<input @change=${addCoin} />`),
            hintMenus(request, (hint) => this.change(hint)),
          ]
        : nothing,
      this.input(`Stake (${currency})`, "stake", stake),
      this.input("Fee (%)", "fee", "The portfolio's"),
      providers.length
        ? [
            menu(
              "Provider",
              request.provider ?? "",
              [["", "The brain's"], ...named(providers)],
              (provider) => this.change({ provider: provider || undefined }),
            ),
            this.input("Model", "model", "The usual one"),
          ]
        : nothing,
      html`<magpie-sweep-fields @changed=${(event: CustomEvent<SweepRequest>) => this.change(event.detail)}></magpie-sweep-fields>`,
      arms ? this.toggle("Race the arms too", "arms", false) : nothing,
      this.toggle("Hide coins and dates from models, which remember the past", "mask", true),
    ];
  }

  private input(label: string, key: keyof typeof INPUT, usually = "") {
    const change = (event: Event) =>
      this.change({ [key]: (event.target as HTMLInputElement).value || undefined });
    return field(
      label,
      html`<input type=${INPUT[key]} step="any" placeholder=${usually} @input=${change} />`,
    );
  }

  private toggle(label: string, key: "arms" | "mask", usually: boolean) {
    const change = (event: Event) =>
      this.change({ [key]: (event.target as HTMLInputElement).checked });
    return html`<label class="toggle row"><input type="checkbox" .checked=${this.request[key] ?? usually} @change=${change} />${label}</label>`;
  }

  private plan({
    start,
    end,
    bars,
    interval,
    calls,
    cached,
    usd,
    warnings,
    needs,
    variants,
    holdout_start,
  }: Estimate) {
    const { format } = this;
    const known = Number(usd) ? `for about ${format.dollars(usd)}` : "free";
    const price = usd === null ? "at an unknown price" : known;
    const title = calls
      ? `Up to ${format.count(calls, "model call")}, ${price}`
      : cached
        ? "Every answer is in the cache, so it is free"
        : "No model is asked, so it is free";
    const body = html`<p>${dotted(format.period(start, end), `${format.count(bars, "candle")} of ${interval}`, cached ? `${format.count(cached, "answer")} free from the cache` : null, variants ? format.count(variants, "variant") : null, holdout_start && `held out from ${format.date(holdout_start)}`)}</p>
      ${caveats(warnings)}`;
    return html`${alert("accent", title, body)}
    ${capFields(needs)}`;
  }

  private change(part: Request): void {
    this.request = { ...this.request, ...part };
    this.estimate = this.refusal = undefined;
  }

  private async submit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    const caps = capsIn(event.target as HTMLFormElement);
    this.busy = true;
    this.refusal = undefined;
    try {
      if (this.estimate) {
        await this.read("backtest/start", { ...this.request, ...caps });
        this.close();
      } else {
        this.estimate = await this.read<Estimate>("backtest/estimate", this.request);
      }
    } catch (error) {
      this.refusal = errorText(error);
    }
    this.busy = false;
  }

  private close(): void {
    this.dispatchEvent(new Event("closed"));
  }

  static override styles = [
    shared,
    formStyles,
    css`
      .toggle { grid-column: 1 / -1; min-height: 32px; }
      .toggle input { flex: none; width: 18px; height: 18px; margin: 0; accent-color: var(--primary-color); }
    `,
  ];
}

/** The caps that a run cannot start without. */
export function capFields(needs: Estimate["needs"], usual: Record<string, string> = {}) {
  if (!needs.length) return nothing;
  return html`<fieldset>
    ${needs.map((cap) => field(CAPS[cap].label, html`<input type="number" name=${cap} min=${CAPS[cap].min} step=${CAPS[cap].step} value=${usual[cap] ?? ""} required />`))}
  </fieldset>`;
}

export function capsIn(form: HTMLFormElement): Record<string, number> {
  return Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, Number(value)]));
}

/** A file keeps its name, and a preset is written as a word. */
function strategyWords(name: string): string {
  return name.includes(".") ? name : sentence(name);
}

export function hintMenus(chosen: Request, choose: (hint: Request) => void) {
  return Object.entries(HINTS).map(([key, { label, ...choices }]) =>
    menu(
      label,
      chosen[key as keyof typeof HINTS] ?? "",
      [["", "Work it out"], ...Object.entries(choices)],
      (value) => choose({ [key]: value || undefined }),
    ),
  );
}

export function field(label: string, control: unknown) {
  return html`<label><span class="small">${label}</span>${control}</label>`;
}

export function menu(...choice: Parameters<typeof select>) {
  return field(choice[0], select(...choice));
}
