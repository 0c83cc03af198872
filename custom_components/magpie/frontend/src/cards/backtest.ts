import { Task } from "@lit/task";
import { mdiFlaskOutline, mdiPlus } from "@mdi/js";
import { css, html, nothing } from "lit";
import { customElement, state } from "lit/decorators.js";
import { repeat } from "lit/directives/repeat.js";
import type { Progress, Runs, Summary } from "../data/backtests";
import { errorText } from "../data/hass";
import { trend } from "../format";
import "../parts/backtest-form";
import { GIVING_WAY, spent } from "../parts/backtest-result";
import { chip, dotted, empty, icon, loaded, refusalAlert } from "../parts/bits";
import "../parts/candle-history";
import "../parts/feed-history";
import { SURVIVAL } from "../parts/sweep";
import type { Look } from "../words";
import { MagpieCard } from "./card";

const POLL_MS = 1000;
// A run may also be started by an action, or from another browser.
const IDLE_POLL_MS = 15_000;
const FIRST_RUNS = 5;
const FLAGS: Partial<Record<Summary["status"] | "masked" | "contaminated", Look>> = {
  cancelled: { word: "Cancelled", tone: "warning" },
  stopped: { word: "Stopped early", tone: "bad" },
  failed: { word: "Failed", tone: "bad" },
  interrupted: { word: "Interrupted", tone: "bad" },
  masked: { word: "Masked", tone: "neutral" },
  contaminated: { word: "Contaminated", tone: "warning" },
};

/** Starts and cancels backtests, and shows past ones. */
@customElement("magpie-backtest-card")
export class BacktestCard extends MagpieCard {
  @state() private drafting = false;
  @state() private fetching = false;
  /** The files that a new backtest starts with. */
  private candles?: Record<string, string>;
  @state() private showAll = false;
  @state() private refusal?: string;
  /** Unset for the newest run, and null for none. */
  @state() private opened?: string | null;
  private poll?: number;

  private readonly runs: Task<readonly [string | undefined], Runs> = new Task(this, {
    args: () => [this.revision] as const,
    task: this.whenRunning(() => this.read<Runs>("backtest/runs")),
    onComplete: ({ running }) => this.readAgainIn(running ? POLL_MS : IDLE_POLL_MS),
    onError: () => this.readAgainIn(IDLE_POLL_MS),
  });

  override connectedCallback(): void {
    super.connectedCallback();
    if (this.hasUpdated) this.readAgainIn(0);
  }

  protected heading(): string {
    return "Backtest";
  }

  // Whatever the portfolio trades with, nothing on this card is real money.
  protected override badge() {
    return super.badge("simulated");
  }

  protected override tools() {
    if (!this.admin || this.drafting || this.fetching || !this.runs.value) return nothing;
    return html`<div class="row"><button class="button" @click=${() => (this.fetching = true)}>History</button>
    ${this.runs.value.running ? nothing : html`<button class="button" @click=${() => this.draft()}>${icon(mdiPlus)}New</button>`}</div>`;
  }

  private draft(candles?: Record<string, string>): void {
    this.candles = candles;
    this.drafting = true;
  }

  private candleHistory() {
    const closed = ({ detail }: CustomEvent<Record<string, string> | null>) => {
      this.fetching = false;
      if (detail) this.draft(detail);
    };
    const fetchWithAuth = (path: string, init: RequestInit) => this.hass.fetchWithAuth(path, init);
    return html`<magpie-candle-history .format=${this.format} .read=${this.read} .fetchWithAuth=${fetchWithAuth} @closed=${closed}></magpie-candle-history>
    <magpie-feed-history .format=${this.format} .read=${this.read}></magpie-feed-history>`;
  }

  protected body() {
    const closed = () => {
      this.drafting = false;
      this.opened = undefined;
      this.runs.run();
    };
    return html`${this.drafting ? html`<magpie-backtest-form .candles=${this.candles} .format=${this.format} .read=${this.read} @closed=${closed}></magpie-backtest-form>` : nothing}
    ${this.fetching ? this.candleHistory() : nothing}
    ${refusalAlert(this.refusal)}
    ${loaded(this.runs, (runs) => [runs.running ? this.progress(runs.running, runs.giving_way) : nothing, this.history(runs)])}`;
  }

  private progress(
    { name, progress, reached, spending, swept, outage }: Progress,
    givingWay: boolean,
  ) {
    const { format } = this;
    return html`<div class="row">
      <div class="grow">
        <p class="row"><span class="grow clip strong">Running ${name}</span>${format.share(progress)}</p>
        <progress aria-label="Progress" value=${progress}></progress>
        <p class="small">${dotted(swept ? `${format.number(swept[0])} of ${format.count(swept[1], "variant")}` : reached && `At ${format.date(reached)}`, spending && spent(spending, format), givingWay && GIVING_WAY)}</p>
        ${outage ? html`<p class="small toned warning" role="status">Waiting to ask the model again. ${outage}</p>` : nothing}
      </div>
      ${this.admin ? html`<button class="button" @click=${this.cancel}>Cancel</button>` : nothing}
    </div>`;
  }

  private history({ runs, running }: Runs) {
    if (!runs.length) {
      const text =
        "A backtest tries a strategy on past prices, beside the hodler. None has run yet.";
      return running || this.drafting || this.fetching ? nothing : empty(mdiFlaskOutline, text);
    }
    const opened =
      this.opened === undefined && !running && !this.drafting && !this.fetching
        ? runs[0]?.id
        : this.opened;
    const shown = this.showAll ? runs : runs.slice(0, FIRST_RUNS);
    const more = () => {
      this.showAll = true;
    };
    return html`<ol aria-label="Past runs">${repeat(
      shown,
      ({ id }) => id,
      (run) => this.pastRun(run, run.id === opened),
    )}</ol>
      ${shown.length < runs.length ? html`<button class="button" @click=${more}>Show all ${runs.length}</button>` : nothing}`;
  }

  private pastRun(run: Runs["runs"][number], open: boolean) {
    const { format } = this;
    const word = dotted(
      run.mostly_failed && "Mostly failed",
      format.count(run.failed, "failed slot"),
    );
    const failures: Look = { word, tone: "bad" };
    const flags = [
      FLAGS[run.status],
      (run.status === "done" ? run.failed > 0 : run.status !== "failed" && run.mostly_failed) &&
        failures,
      run.verdict && SURVIVAL[run.verdict],
      run.masking && FLAGS[run.masking],
    ];
    const toggle = () => {
      this.opened = open ? null : run.id;
    };
    return html`<li>
      <button class="run" aria-expanded=${open} @click=${toggle}>
        <span class="row wrap"><span class="strong">${run.name}</span>${flags.map((look) => (look ? chip(look) : nothing))}</span>
        <span class="number strong ${trend(run.return_pct)}">${format.change(run.return_pct)}</span>
        <span class="small">${dotted(run.variants ? format.count(run.variants, "variant") : null, `${run.held_out ? "Holdout " : ""}${format.period(run.start, run.end)}`)}</span>
        <span class="number small">Hodler${run.held_out ? ", same exposure" : ""} ${format.change(run.hodler_return_pct)}</span>
      </button>
      ${open ? html`<magpie-backtest-result .runId=${run.id} .admin=${this.admin} .format=${format} .read=${this.read}></magpie-backtest-result>` : nothing}
    </li>`;
  }

  private async cancel(): Promise<void> {
    this.refusal = await this.read("backtest/cancel").then(() => undefined, errorText);
    this.runs.run();
  }

  private readAgainIn(delay: number): void {
    clearTimeout(this.poll);
    this.poll = window.setTimeout(() => this.isConnected && this.runs.run(), delay);
  }

  static override styles = [
    MagpieCard.styles,
    css`
      header .button { min-height: 32px; padding: 0 12px; gap: 4px; }
      ol { margin: 0 -8px -8px; }
      li { border-top: 1px solid var(--line); }
      .run { display: grid; grid-template-columns: minmax(0, 1fr) auto; gap: 0 8px; width: 100%; padding: 8px; }
      .run .row { gap: 2px 8px; }
      .run:hover, .run[aria-expanded="true"] { background: var(--wash); }
      magpie-backtest-result { padding: 12px 8px; }
    `,
  ];
}
