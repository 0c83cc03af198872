/** The candles around one trade, with its entry, its exit and its stop. */

import { Task } from "@lit/task";
import { css, html, LitElement, nothing, svg } from "lit";
import { customElement, property } from "lit/decorators.js";
import type { Read } from "../data/hass";
import type { Trade, TradePrices } from "../data/trades";
import type { Format } from "../format";
import { shared } from "../styles";
import { loaded } from "./bits";

@customElement("magpie-trade-chart")
export class TradeChart extends LitElement {
  @property({ attribute: false }) trade!: Trade;
  @property({ attribute: false }) format!: Format;
  @property({ attribute: false }) read!: Read;

  private readonly prices = new Task(this, {
    args: () => [this.trade.id] as const,
    task: ([trade_id]) => this.read<TradePrices>("trade_chart", { trade_id }),
  });

  protected override render() {
    const { trade, format } = this;
    return loaded(
      this.prices,
      (prices) => html`${this.plot(prices)}
        <p class="row wrap small legend">
          <span><span class="entry">▲</span> Entry ${format.price(trade.entry_price)}</span>
          <span><span class="exit">▼</span> Exit ${format.price(trade.exit_price)}</span>
          ${prices.stop ? html`<span><span class="stop">╍</span> Last stop ${format.price(prices.stop)}</span>` : nothing}
          <span>${prices.candles.length ? `Each candle is ${format.duration(prices.timeframe)}` : "No candles are archived for this time yet"}</span>
        </p>`,
    );
  }

  private plot({ timeframe, candles, stop }: TradePrices) {
    const { trade, format } = this;
    const [opened, closed] = [Date.parse(trade.opened) / 1000, Date.parse(trade.closed) / 1000];
    const [entry, exit] = [Number(trade.entry_price), Number(trade.exit_price)];
    const [start, end] = span(
      [opened, closed, ...candles.flatMap(([t]) => [t, t + timeframe])],
      0.03,
      60,
    );
    const prices = [entry, exit, Number(stop ?? entry), ...candles.flatMap((c) => [c[2], c[3]])];
    const [low, high] = span(prices, 0.08, entry / 500);
    const x = (time: number) => (100 * (time - start)) / (end - start);
    const y = (price: number) => (100 * (high - price)) / (high - low);
    const levels = [0.875, 0.625, 0.375, 0.125].map((share) => low + share * (high - low));
    const width = 0.7 * x(start + timeframe);
    const mark = (kind: string, sign: string, time: number, price: number) =>
      html`<span class="mark ${kind}" style="left: ${x(time)}%; top: ${y(price)}%">${sign}</span>`;
    return html`<div class="frame">
      <div class="levels small">${levels.map((price) => html`<span>${format.price(price)}</span>`)}</div>
      <div class="plot" role="img" aria-label="The price around this trade">
        <svg viewBox="0 0 100 100" preserveAspectRatio="none">
          <rect class="held" x=${x(opened)} width=${Math.max(0, x(closed) - x(opened))} height="100"></rect>
          ${levels.map((price) => svg`<path class="grid" d="M0 ${y(price)}H100"></path>`)}
          ${candles.map(([time, open, top, bottom, close]) => {
            const middle = x(time + timeframe / 2);
            return svg`<path class="candle ${close < open ? "fell" : ""}" d="M${middle} ${y(top)}V${y(Math.max(open, close))}h${width / 2}V${y(Math.min(open, close))}h${-width}V${y(Math.max(open, close))}h${width / 2}M${middle} ${y(Math.min(open, close))}V${y(bottom)}"></path>`;
          })}
          ${stop ? svg`<path class="stop" d="M0 ${y(Number(stop))}H100"></path>` : nothing}
          <path class="course" d="M${x(opened)} ${y(entry)}L${x(closed)} ${y(exit)}"></path>
        </svg>
        ${mark("entry", "▲", opened, entry)}${mark("exit", "▼", closed, exit)}
      </div>
      <p class="times small"><span>${format.dateTime(start)}</span><span>${format.dateTime(end)}</span></p>
    </div>`;
  }

  static override styles = [
    shared,
    css`
      .frame { display: grid; grid-template: "levels plot" clamp(160px, 30cqw, 260px) ". times" / auto minmax(0, 1fr); gap: 4px 8px; }
      .levels { display: grid; grid-auto-rows: 1fr; align-items: center; text-align: end; white-space: nowrap; }
      .plot { position: relative; }
      .times { grid-area: times; display: flex; justify-content: space-between; }
      svg { display: block; width: 100%; height: 100%; }
      path { fill: none; vector-effect: non-scaling-stroke; }
      .held { fill: color-mix(in srgb, var(--primary-color) 8%, transparent); }
      .grid { stroke: var(--line); }
      .candle { stroke: var(--soft); opacity: 0.7; }
      .candle.fell { fill: var(--soft); }
      .course { stroke: var(--primary-color); stroke-width: 1.5; }
      .stop { color: var(--warning-color); stroke: currentColor; stroke-width: 1.5; stroke-dasharray: 6 4; }
      .entry { color: var(--success-color); }
      .exit { color: var(--error-color); }
      .mark { position: absolute; translate: -50% -50%; font-size: 18px; line-height: 1; text-shadow: 0 0 3px var(--paper); }
      .legend { gap: 0 16px; margin-top: 8px; }
    `,
  ];
}

/** The range of some values, with a share of it to spare at each end. */
function span(values: number[], share: number, least: number): [number, number] {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const room = Math.max(share * (high - low), least) || 1;
  return [low - room, high + room];
}
