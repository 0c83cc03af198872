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
  arms?: boolean;
  mask?: boolean;
}

// For a file that could be read in two ways.
const HINTS = {
  dates: { label: "Dates in the files", day_first: "Day first", month_first: "Month first" },
  decimal: { label: "Decimal sign", point: "Point", comma: "Comma" },
};
const CAPS = {
  max_cost: { label: "Cap on spending (USD)", min: "0.01", step: "0.01" },
  max_calls: { label: "Cap on model calls", min: "1", step: "1" },
};

/** Fires `closed` when the run has started, or the user has thought better of it. */
@customElement("magpie-backtest-form")
export class BacktestForm extends LitElement {
  @property({ attribute: false }) format!: Format;
  @property({ attribute: false }) read!: Read;
  @state() private request: Request = {};
  @state() private fromFiles = false;
  /** Of the request as it stands. Any change drops it, so that what starts is what was priced. */
  @state() private estimate?: Estimate;
  @state() private refusal?: string;
  @state() private busy = false;

  private readonly choices = new Task(this, {
    args: () => [],
    task: () => this.read<Choices>("backtest/choices"),
  });

  protected override render() {
    return loaded(
      this.choices,
      (choices) => html`<form class="stack" @submit=${this.submit}>
        <fieldset ?disabled=${this.busy}>${this.fields(choices)}</fieldset>
        ${this.estimate ? this.plan(this.estimate) : nothing}
        ${this.refusal ? alert("bad", "This cannot be run", html`<p>${this.refusal}</p>`) : nothing}
        ${this.busy ? html`<p class="small" role="status">Loading candles. If an order is being traded, that comes first, which can take two minutes.</p>` : nothing}
        <div class="actions row">
          <button type="button" class="button" @click=${this.close}>Close</button>
          <button class="button filled accent" ?disabled=${this.busy}>${this.estimate ? "Start" : "Estimate"}</button>
        </div>
      </form>`,
    );
  }

  private fields({ strategies, pairs, files, arms }: Choices) {
    const { request } = this;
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
      menu("Candles", this.fromFiles ? "files" : (request.source ?? "venue"), sources, (source) => {
        this.fromFiles = source === "files";
        this.change({
          source: this.fromFiles ? undefined : source,
          candles: this.fromFiles ? {} : undefined,
        });
      }),
      this.date("From", "start"),
      this.date("To", "end"),
      (this.fromFiles ? pairs : []).map((pair) =>
        menu(
          `${coin(pair)} file`,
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
      this.fromFiles ? [this.hint("dates"), this.hint("decimal")] : nothing,
      html`<magpie-sweep-fields @changed=${(event: CustomEvent<SweepRequest>) => this.change(event.detail)}></magpie-sweep-fields>`,
      arms ? this.toggle("Race the arms too", "arms", false) : nothing,
      this.toggle("Hide coins and dates from models, which remember the past", "mask", true),
    ];
  }

  private date(label: string, key: "start" | "end") {
    const change = (event: Event) =>
      this.change({ [key]: (event.target as HTMLInputElement).value || undefined });
    return field(label, html`<input type="date" @change=${change} />`);
  }

  private hint(key: keyof typeof HINTS) {
    const { label, ...choices } = HINTS[key];
    return menu(
      label,
      this.request[key] ?? "",
      [["", "Work it out"], ...Object.entries(choices)],
      (value) => this.change({ [key]: value || undefined }),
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
    usd,
    warnings,
    needs,
    variants,
    holdout_start,
  }: Estimate) {
    const { format } = this;
    const price = usd === null ? "at an unknown price" : `for about ${format.dollars(usd)}`;
    const title = calls
      ? `Up to ${format.count(calls, "model call")}, ${price}`
      : "No model is asked, so it is free";
    const body = html`<p>${dotted(format.period(start, end), `${format.count(bars, "candle")} of ${interval}`, variants ? format.count(variants, "variant") : null, holdout_start && `held out from ${format.date(holdout_start)}`)}</p>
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
    css`
      fieldset {
        display: grid; grid-template-columns: repeat(auto-fill, minmax(clamp(140px, 24%, 240px), 1fr)); gap: 8px;
        min-width: 0; margin: 0; padding: 0; border: 0;
      }
      .toggle { grid-column: 1 / -1; min-height: 32px; }
      .toggle input { flex: none; width: 18px; height: 18px; margin: 0; accent-color: var(--primary-color); }
      .actions { justify-content: flex-end; }
    `,
  ];
}

/** The caps that a run cannot start without. */
export function capFields(needs: Estimate["needs"]) {
  if (!needs.length) return nothing;
  return html`<fieldset>
    ${needs.map((cap) => field(CAPS[cap].label, html`<input type="number" name=${cap} min=${CAPS[cap].min} step=${CAPS[cap].step} required />`))}
  </fieldset>`;
}

export function capsIn(form: HTMLFormElement): Record<string, number> {
  return Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, Number(value)]));
}

/** A file keeps its name, and a preset is written as a word. */
function strategyWords(name: string): string {
  return name.includes(".") ? name : sentence(name);
}

function field(label: string, control: unknown) {
  return html`<label><span class="small">${label}</span>${control}</label>`;
}

function menu(...choice: Parameters<typeof select>) {
  return field(choice[0], select(...choice));
}
