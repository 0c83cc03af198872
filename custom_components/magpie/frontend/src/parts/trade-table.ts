/** Closed trades and their totals, for a portfolio and for a backtest. */

import { mdiChevronDown } from "@mdi/js";
import { css, html, LitElement, nothing } from "lit";
import { customElement, property, state } from "lit/decorators.js";
import type { Read } from "../data/hass";
import type { Split, Sums, Totals, Trade } from "../data/trades";
import { coin, type Format, trend } from "../format";
import { shared } from "../styles";
import { originWords, sentence } from "../words";
import { dotted, icon, stats } from "./bits";
import "./trade-chart";

export type Filter = [Split, string];

const SPLITS: [Split, string, (key: string) => string][] = [
  ["pair", "Coin", coin],
  ["sleeve", "Sleeve", sentence],
  ["origin", "Ended by", originWords],
];

@customElement("magpie-trade-table")
export class TradeTable extends LitElement {
  @property({ attribute: false }) trades!: Trade[];
  @property({ attribute: false }) totals!: Totals;
  @property({ attribute: false }) format!: Format;
  /** With it, an opened trade has a chart. */
  @property({ attribute: false }) read?: Read;
  /** With it, a line of the totals can be pressed. */
  @property({ attribute: false }) onFilter?: (filter?: Filter) => void;
  @property({ attribute: false }) filter?: Filter;
  @state() private opened?: number | Trade;

  protected override render() {
    const { format, totals } = this;
    return html`<div class="stack">
      ${stats([
        { label: "Net result", value: format.gain(totals.profit), style: trend(totals.profit) },
        { label: "Fees in it", value: format.money(totals.fees) },
        { label: "Closed", value: format.number(totals.count) },
        { label: "Won", value: format.percent(totals.win_rate_pct) },
        { label: "Mean hold", value: format.duration(totals.average_holding_seconds) },
      ])}
      <div class="splits">${SPLITS.map((split) => this.split(...split))}</div>
      <ol aria-label="Closed trades">${this.trades.map((trade) => this.entry(trade))}</ol>
    </div>`;
  }

  private split(split: Split, title: string, words: (key: string) => string) {
    const { format, filter, onFilter } = this;
    const line = ([key, sums]: [string, Sums]) => {
      const chosen = filter?.[0] === split && filter[1] === key;
      const press = () => onFilter?.(chosen ? undefined : [split, key]);
      return html`<tr class=${chosen ? "chosen" : ""}>
        <td>${onFilter ? html`<button aria-pressed=${chosen} @click=${press}>${words(key)}</button>` : words(key)}</td>
        <td class="number">${format.number(sums.count)}</td>
        <td class="number">${format.percent(sums.win_rate_pct)}</td>
        <td class="number ${trend(sums.profit)}">${format.gain(sums.profit)}</td>
      </tr>`;
    };
    return html`<table aria-label="Totals: ${title}">
      <tr><th>${title}</th><th class="number">Trades</th><th class="number">Won</th><th class="number">Net</th></tr>
      ${Object.entries(this.totals[`by_${split}`]).map(line)}
    </table>`;
  }

  private entry(trade: Trade) {
    const { format } = this;
    const key = trade.id ?? trade;
    const open = this.opened === key;
    const toggle = () => {
      this.opened = open ? undefined : key;
    };
    const held = (Date.parse(trade.closed) - Date.parse(trade.opened)) / 1000;
    return html`<li>
      <button class="entry" aria-expanded=${open} @click=${toggle}>
        <span><span class="strong">${coin(trade.pair)}</span> · ${dotted(sentence(trade.sleeve), originWords(trade.origin))}</span>
        <span class="number strong ${trend(trade.profit)}">${format.gain(trade.profit)}</span>
        ${icon(mdiChevronDown)}
        <span class="small clip">${dotted(format.when(trade.closed), `held ${format.duration(Math.max(0, held))}`)}</span>
        <span class="number small">${format.change(trade.profit_pct)}</span>
      </button>
      ${open ? this.details(trade) : nothing}
    </li>`;
  }

  private details(trade: Trade) {
    const { format, read } = this;
    const step = (word: string, time: string, amount: string, price: string, reason: string) =>
      html`<div>
        <p><span class="strong">${word}</span> for ${format.money(amount)} at ${format.price(price)}</p>
        <p class="small">${format.dateTime(time)}</p>
        <p class="prose soft">${reason || "No reason was given."}</p>
      </div>`;
    return html`<div class="details stack">
      <div class="splits">
        ${step("Bought", trade.opened, trade.cost, trade.entry_price, trade.buy_reason)}
        ${step("Sold", trade.closed, trade.proceeds, trade.exit_price, trade.sell_reason)}
      </div>
      <p class="small">${dotted(`${format.volume(trade.volume)} ${coin(trade.pair)}`, `${format.money(trade.fees)} in fees`)}</p>
      ${read ? html`<magpie-trade-chart .trade=${trade} .format=${format} .read=${read}></magpie-trade-chart>` : nothing}
    </div>`;
  }

  static override styles = [
    shared,
    css`
      .splits { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(250px, 100%), 1fr)); gap: 12px 32px; align-items: start; }
      table { table-layout: fixed; }
      th:nth-child(2), th:nth-child(3) { width: 52px; }
      th:last-child { width: 88px; }
      th.number { text-align: end; }
      td button { width: 100%; min-height: 28px; color: var(--primary-color); }
      .chosen { background: color-mix(in srgb, var(--primary-color) 14%, transparent); font-weight: 500; }
      ol { margin: 0 -8px; }
      li { border-top: 1px solid var(--line); }
      .entry { display: grid; grid-template-columns: minmax(0, 1fr) auto auto; gap: 0 8px; align-items: center; width: 100%; padding: 8px; }
      .entry svg.icon { grid-row: span 2; color: var(--soft); }
      .entry[aria-expanded="true"] svg.icon { rotate: 180deg; }
      .entry:hover, .entry[aria-expanded="true"], .details { background: var(--wash); }
      .details { gap: 8px; padding: 4px 8px 16px; }
    `,
  ];
}
