import { Task } from "@lit/task";
import { mdiHelpCircleOutline } from "@mdi/js";
import { css, html, nothing } from "lit";
import { customElement, state } from "lit/decorators.js";
import type { Amount, Attribution, FeePace, Parts, Portfolio, Trader } from "../data/state";
import { coin, trend } from "../format";
import { empty, loaded, loading } from "../parts/bits";
import {
  configuredRange,
  RANGE_FIELD,
  RANGES,
  type Range,
  rangeButtons,
  rangeStyles,
} from "../parts/ranges";
import { MagpieCard } from "./card";
import { TRADER_FIELD, TraderCard, type TraderConfig, traderChoice } from "./trader-card";

interface ProfitConfig extends TraderConfig {
  range?: Range;
}

/** A bar of the waterfall. A total starts from zero, and a part where the bar before it ended. */
interface Bar {
  label: string;
  amount: Amount;
  note?: string;
  total?: boolean;
}

const COINS_NAMED = 3;
// A period shorter than this also says at what time it began.
const BRIEF_MS = 2 * 86_400_000;

/** A trader's profit in a period, as a waterfall of its parts. */
@customElement("magpie-profit-card")
export class ProfitCard extends TraderCard<ProfitConfig> {
  static override fields = [TRADER_FIELD, RANGE_FIELD];

  @state() private range: Range = "all";

  private readonly attribution = new Task(this, {
    // Prices move the profit between revisions, and it must stay the Overview's.
    args: () => [this.revision, this.chosen, this.range, this.shownProfit] as const,
    task: this.whenRunning(async (portfolio) => {
      const trader = this.trader(portfolio)?.id;
      const { days } = RANGES[this.range];
      return trader ? this.read<Attribution>("profit", { trader, days }) : null;
    }),
  });

  override setConfig(config: ProfitConfig): void {
    this.range = configuredRange(config.range) ?? "all";
    super.setConfig(config);
  }

  override getCardSize(): number {
    return 6;
  }

  private get shownProfit(): string {
    const trader = this.running && this.trader(this.running.portfolio);
    return `${trader?.profit} ${trader?.profit_after_ai}`;
  }

  protected heading(): string {
    return "Profit";
  }

  protected override tools(portfolio: Portfolio) {
    return this.traderSelect(portfolio, portfolio.traders.map(traderChoice));
  }

  protected body(portfolio: Portfolio) {
    const trader = this.trader(portfolio);
    if (!trader) return this.unknownTrader();
    const ranges = rangeButtons(this.range, (range) => {
      this.range = range;
    });
    return loaded(this.attribution, (found) => {
      // The last result stays while the next is read, and may be another trader's.
      if (found?.trader_id !== trader.id) return loading();
      const { format } = this;
      const brief = Date.parse(found.end) - Date.parse(found.start) < BRIEF_MS;
      const until = trader.retired ? ` to ${format.date(found.end)}` : "";
      return html`<div class="row wrap">
          <p class="period grow soft">
            ${trader.retired ? "From" : "Since"} ${brief ? format.dateTime(found.start) : format.date(found.start)}${until}${trader.stale ? html`, <span class="toned warning">at old prices</span>` : nothing}
          </p>
          ${ranges}
        </div>
        ${found.parts ? this.waterfall(this.bars(found.parts, found.unknown_calls, trader)) : empty(mdiHelpCircleOutline, "Its profit is unknown, for want of a price.")}
        ${found.fee_pace ? this.pace(found.fee_pace) : nothing}`;
    });
  }

  private bars(parts: Parts, unknown: number, { role, ai_cost }: Trader): Bar[] {
    const bars: Bar[] = [
      { label: "Market", amount: parts.market, note: this.mix(parts) },
      {
        label: "Timing",
        amount: parts.timing,
        note: role === "hodler" ? "It only holds" : "Holding more or less than that",
      },
      { label: "Fees", amount: parts.fees },
      { label: "Profit", amount: parts.profit, total: true },
    ];
    if (!ai_cost.total.calls) return bars;
    const leftOut = unknown
      ? `Not counting ${this.format.count(unknown, "call")} of unknown cost`
      : undefined;
    const note = parts.ai === null ? "A price or the dollar's rate is unknown" : leftOut;
    return [
      ...bars,
      { label: "AI", amount: parts.ai, note },
      { label: "After AI", amount: parts.profit_after_ai, total: true },
    ];
  }

  private mix({ mix_pct }: Parts): string {
    const held = Object.entries(mix_pct)
      .filter(([, share]) => share >= 0.5)
      .sort(([, a], [, b]) => b - a);
    if (!held.length) return "It was in cash";
    const named = held
      .slice(0, COINS_NAMED)
      .map(([pair, share]) => `${this.format.percent(share, 1)} ${coin(pair)}`);
    const more = held.length > COINS_NAMED ? ` and ${held.length - COINS_NAMED} more` : "";
    return `Holding its average mix: ${named.join(", ")}${more}`;
  }

  private waterfall(bars: Bar[]) {
    let reached = 0;
    const spans = bars.map((bar) => {
      const from = bar.total ? 0 : reached;
      reached = from + Number(bar.amount ?? 0);
      return { ...bar, low: Math.min(from, reached), high: Math.max(from, reached) };
    });
    const least = Math.min(...spans.map(({ low }) => low));
    const width = Math.max(...spans.map(({ high }) => high)) - least || 1;
    const share = (amount: number) => `${(100 * amount) / width}%`;
    return html`<dl class="waterfall" style="--zero: ${share(-least)}">
      ${spans.map(
        ({ label, amount, note, total, low, high }) => html`<div class=${total ? "total" : "part"}>
          <dt>${label}</dt>
          <dd class="track" aria-hidden="true">
            ${high > low ? html`<span class="bar ${trend(amount)}" style="left: ${share(low - least)}; width: ${share(high - low)}"></span>` : nothing}
          </dd>
          <dd class="number ${trend(amount)}">${this.format.gain(amount)}</dd>
          ${note ? html`<dd class="note small">${note}</dd>` : nothing}
        </div>`,
      )}
    </dl>`;
  }

  private pace({ days, paid, yearly, yearly_pct }: FeePace) {
    const { format } = this;
    const period = `in the last ${format.count(days, "day")}`;
    if (!Number(paid)) return html`<p class="pace ruled soft">It paid no fees ${period}.</p>`;
    const share = yearly_pct === null ? "" : `, or ${format.percent(yearly_pct, 1)} of its equity`;
    return html`<p class="pace ruled soft">
      Fees were ${format.money(paid)} ${period}. At that pace they cost
      <span class="strong">${format.money(yearly)} a year</span>${share}.
    </p>`;
  }

  static override styles = [
    MagpieCard.styles,
    rangeStyles,
    css`
      .period { min-width: 140px; }
      .waterfall { display: grid; grid-template-columns: auto 1fr auto; gap: 6px 12px; }
      .waterfall div { display: grid; grid-column: 1 / -1; grid-template-columns: subgrid; align-items: center; }
      .waterfall .total { border-top: 1px solid var(--line); padding: 6px 0; font-weight: 500; }
      .track { position: relative; height: 20px; }
      .track::after { content: ""; position: absolute; left: var(--zero); top: -2px; bottom: -2px; border-left: 1px solid var(--soft); }
      .bar { position: absolute; top: 3px; bottom: 3px; min-width: 2px; border-radius: 2px; background: var(--tone); }
      .part .bar { opacity: 0.65; }
      .note { grid-column: 1 / -1; }
      .pace .strong { color: var(--ink); }
    `,
  ];
}
