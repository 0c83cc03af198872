/** A finished backtest: its curves and its figures. */

import { Task } from "@lit/task";
import { css, html, LitElement, nothing } from "lit";
import { customElement, property } from "lit/decorators.js";
import type { Result, Run, Spending } from "../data/backtests";
import type { Read } from "../data/hass";
import { coin, type Format, trend } from "../format";
import { shared } from "../styles";
import { causeWords, OUTCOMES, outcomeLook } from "../words";
import { alert, caveats, chip, dotted, loaded, stats, swatch } from "./bits";
import "./chart";
import type { ChartData } from "./chart";
import { download } from "./download";
import { traderColour } from "./palette";
import "./sweep";
import "./trade-table";

const FILES: Record<string, string> = {
  "report.html": "Report",
  "trades.csv": "Closed trades",
  "signals.csv": "Diary",
  "ledger.csv": "Ledger",
};

@customElement("magpie-backtest-result")
export class BacktestResult extends LitElement {
  @property({ attribute: false }) runId!: string;
  @property({ attribute: false }) format!: Format;
  @property({ attribute: false }) read!: Read;
  @property({ attribute: false }) admin = false;

  private readonly result = new Task(this, {
    args: () => [this.runId] as const,
    task: async ([run_id]) => {
      const run = await this.read<Run>("backtest/run", { run_id });
      return { run, chart: chartData(run) };
    },
  });

  protected override render() {
    const { format } = this;
    return loaded(
      this.result,
      ({ run, chart }) => html`<div class="stack">
        ${run.sweep ? this.rule(run) : nothing}
        ${this.notices(run)}
        ${chart.times.length > 1 ? html`<magpie-chart .data=${chart} .format=${format}></magpie-chart>` : nothing}
        ${run.traders.map((trader, position) => this.trader(trader, chart.lines[position]?.colour ?? "", run.currency))}
        ${this.closedTrades(run)}
        ${this.reviews(run)}
        ${this.admin ? html`<div class="row wrap">${Object.entries(run.files).map(([name, file]) => download(FILES[name] ?? name, this.read, "link", { file }))}</div>` : nothing}
        ${!run.sweep && run.can_race && this.admin ? this.rule(run) : nothing}
        ${this.tested(run)}
      </div>`,
    );
  }

  private tested(run: Run) {
    const { format } = this;
    const { maker, taker } = run.fee_pct;
    const fee = (rate: string) => `${format.number(rate)}%`;
    const facts = {
      Strategy: dotted(run.name, run.decider, run.settings),
      Model: dotted(run.models?.join(", "), run.spending && spent(run.spending, format)),
      Candles: run.pairs
        .map((pair) => dotted(coin(pair), run.interval, run.sources?.[pair]))
        .join("\n"),
      Period: format.period(run.start, run.reached ?? run.end),
      Stake: format.money(run.stake, { currency: run.currency }),
      Fee: maker === taker ? fee(maker) : `${fee(maker)} maker, ${fee(taker)} taker`,
      Run: format.dateTime(run.created),
    };
    return html`<dl class="tested small" aria-label="What was tested">
      ${Object.entries(facts).map(([label, text]) => (text ? html`<dt>${label}</dt><dd class="prose">${text}</dd>` : nothing))}
    </dl>`;
  }

  private closedTrades({ trades, trade_totals: totals, traders, currency }: Run) {
    if (!trades?.length || !totals) return nothing;
    return html`<details>
      <summary>Closed trades of ${traders[0]?.name}</summary>
      <magpie-trade-table .trades=${trades} .totals=${totals} .format=${this.format.inCurrency(currency)}></magpie-trade-table>
      ${trades.length < totals.count ? html`<p class="small">These are the last ${trades.length}. The file has them all.</p>` : nothing}
    </details>`;
  }

  private reviews({ reviews }: Run) {
    if (!reviews?.length) return nothing;
    return html`<details>
      <summary>${this.format.count(reviews.length, "monthly review")}</summary>
      <ol class="stack tight">${reviews.map(
        ({ name, time, cause, lessons }) => html`<li>
          <p class="small">${dotted(this.format.date(time), name)}</p>
          ${cause ? html`<p class="toned bad">${causeWords(cause)}, so its lessons stayed as they were.</p>` : html`<p class="prose">${lessons || "No lessons."}</p>`}
        </li>`,
      )}</ol>
    </details>`;
  }

  private rule(run: Run) {
    return html`<magpie-sweep-result .run=${run} .format=${this.format} .read=${this.read} .admin=${this.admin}></magpie-sweep-result>`;
  }

  private notices({ status, message, reached, masking, warnings }: Run) {
    const ended = reached ? `It ended early, at ${this.format.date(reached)}` : "It did not finish";
    const early = status === "failed" ? "It failed" : ended;
    const remembered = html`<p>The model saw real names and dates, and may remember what came next.</p>`;
    return [
      status === "done"
        ? nothing
        : alert(
            status === "cancelled" ? "warning" : "bad",
            early,
            message ? html`<p>${message}</p>` : nothing,
          ),
      masking === "contaminated" ? alert("warning", "Contaminated", remembered) : nothing,
      caveats(warnings),
    ];
  }

  private trader(result: Result, colour: string, currency: string) {
    const format = this.format.inCurrency(currency);
    const trades = result.role !== "hodler";
    const outcomes = OUTCOMES.filter((outcome) => trades && result.outcomes[outcome]).map(
      (outcome) => {
        const look = outcomeLook(outcome);
        return chip({ ...look, word: `${look.word} ${format.number(result.outcomes[outcome])}` });
      },
    );
    const causes = Object.entries(result.causes).map(
      ([cause, count]) => `${causeWords(cause)} (${format.number(count)})`,
    );
    return html`<section class="stack tight" aria-label=${result.name}>
      <div class="row">
        ${swatch(colour)}
        <h3 class="grow clip">${result.name}</h3>
        <span class="number soft">${format.money(result.final_equity)}</span>
        <span class="number strong ${trend(result.return_pct)}">${format.change(result.return_pct)}</span>
      </div>
      ${stats([
        { label: "Sharpe", value: format.number(result.sharpe, { maximumFractionDigits: 2 }) },
        { label: "Worst fall", value: format.percent(result.max_drawdown_pct, 1) },
        { label: "Exposure", value: format.percent(result.exposure_pct) },
        { label: "Fees", value: format.money(result.fees) },
        trades && { label: "Trades", value: format.number(result.buys + result.sells) },
        trades && { label: "Won", value: format.percent(result.win_rate_pct) },
        trades && { label: "Average trade", value: format.change(result.average_trade_pct) },
        trades && { label: "Expectancy", value: format.gain(result.expectancy) },
      ])}
      ${outcomes.length ? html`<div class="row wrap">${outcomes}</div>` : nothing}
      ${causes.length ? html`<p class="small">${dotted(...causes)}</p>` : nothing}
    </section>`;
  }

  static override styles = [
    shared,
    css`.stats { grid-template-columns: repeat(auto-fill, minmax(88px, 1fr)); gap: 8px; }
      .tested { display: grid; grid-template-columns: auto minmax(0, 1fr); gap: 2px 12px; }
      .tested dt { white-space: nowrap; }
      .tested dd { color: var(--ink); overflow-wrap: anywhere; }`,
  ];
}

export const GIVING_WAY = "Waiting while the traders decide";

export function spent({ calls, cached, usd }: Spending, format: Format): string {
  return dotted(
    format.count(calls, "model call"),
    cached > 0 && `${format.number(cached)} from the cache`,
    usd === null ? "cost unknown" : format.dollars(usd),
  );
}

function chartData({ traders, curves }: Run): ChartData {
  const field = traders.map(({ role }, position) => ({ id: `${position}`, role }));
  const lines = traders.map(({ name, return_pct }, position) => ({
    id: `${position}`,
    name,
    colour: traderColour(field, `${position}`),
    values: (curves?.return_pct[position] ?? []).map((value) =>
      return_pct === null ? null : value,
    ),
  }));
  return { times: curves?.times ?? [], lines, marks: [] };
}
