import { Task } from "@lit/task";
import { mdiChevronLeft, mdiChevronRight, mdiSwapHorizontal } from "@mdi/js";
import { css, html, nothing } from "lit";
import { customElement, state } from "lit/decorators.js";
import type { Portfolio, Trader } from "../data/state";
import type { TradePage } from "../data/trades";
import { empty, icon, loaded, loading, select } from "../parts/bits";
import { download } from "../parts/download";
import "../parts/trade-table";
import type { Filter } from "../parts/trade-table";
import { MagpieCard } from "./card";
import { TraderCard, traderChoice } from "./trader-card";

const ROWS = 10;

/** What each closed trade made, and the files for a tax return. */
@customElement("magpie-trades-card")
export class TradesCard extends TraderCard {
  @state() private filter?: Filter;
  /** Where each page after the first begins, up to the one shown. */
  @state() private trail: number[] = [];
  @state() private year = "";

  private readonly page = new Task(this, {
    args: () => [this.revision, this.chosen, this.filter, this.trail] as const,
    task: this.whenRunning(async (portfolio) => {
      const trader = this.trader(portfolio)?.id;
      if (!trader) return null;
      const filter = Object.fromEntries(this.filter ? [this.filter] : []);
      const fields = { trader, ...filter, before: this.trail.at(-1), limit: ROWS };
      return { ...(await this.read<TradePage>("trades", fields)), trader };
    }),
  });

  protected heading(): string {
    return "Trades";
  }

  protected override tools(portfolio: Portfolio) {
    return this.traderSelect(portfolio, portfolio.traders.map(traderChoice));
  }

  protected override choose(trader: string): void {
    super.choose(trader);
    this.show(undefined);
  }

  private readonly show = (filter?: Filter) => {
    this.filter = filter;
    this.trail = [];
  };

  protected body(portfolio: Portfolio) {
    const trader = this.trader(portfolio);
    if (!trader) return this.unknownTrader();
    // The last page stays while the next is read, and may be another trader's.
    return html`${loaded(this.page, (page) => (page?.trader === trader.id ? this.table(page) : loading()))}
    ${this.admin ? this.downloads(portfolio, trader) : nothing}`;
  }

  private table({ trades, totals, next }: TradePage) {
    if (!totals.count) {
      return empty(
        mdiSwapHorizontal,
        "No closed trades yet. A trade closes when its coins are sold.",
      );
    }
    const newer = () => {
      this.trail = this.trail.slice(0, -1);
    };
    const older = () => {
      if (next !== null && next !== this.trail.at(-1)) this.trail = [...this.trail, next];
    };
    const pager = html`<nav class="row" aria-label="Pages">
      <button class="button" ?disabled=${!this.trail.length} @click=${newer}>${icon(mdiChevronLeft)}Newer</button>
      <button class="button" ?disabled=${next === null} @click=${older}>Older${icon(mdiChevronRight)}</button>
    </nav>`;
    return html`<magpie-trade-table .trades=${trades} .totals=${totals} .format=${this.format} .read=${this.read} .filter=${this.filter} .onFilter=${this.show}></magpie-trade-table>
      ${next !== null || this.trail.length ? pager : nothing}`;
  }

  private downloads({ money, traders }: Portfolio, trader: Trader) {
    // The actions read a time without a zone in Home Assistant's, so the years are its too.
    const timeZone = this.hass.config.time_zone;
    const yearOf = (time: number) =>
      Number(new Date(time).toLocaleDateString("en", { year: "numeric", timeZone }));
    const first = yearOf(Math.min(...traders.map(({ joined }) => Date.parse(joined))));
    const last = yearOf(Date.now());
    const years = Array.from({ length: last - first + 1 }, (_, back) => `${last - back}`);
    const { year } = this;
    const period = year && { start: `${year}-01-01 00:00`, end: `${Number(year) + 1}-01-01 00:00` };
    const file = (label: string, records: string, trader?: string) =>
      download(label, this.read, "export", { records, trader, ...period });
    const choose = (chosen: string) => {
      this.year = chosen;
    };
    return html`<div class="ruled row wrap">
      ${select("Period of the files", year, [["", "All years"], ...years.map((each) => [each, each] as const)], choose)}
      ${money === "live" ? file("Tax file", "fills") : nothing}
      ${file("Closed trades", "trades", trader.id)}${file("Ledger", "ledger", trader.id)}${file("Diary", "diary")}
    </div>`;
  }

  static override styles = [
    MagpieCard.styles,
    css`
      nav { justify-content: space-between; margin: -12px -8px; }
      nav .button { gap: 0; padding: 0 12px; }
      .ruled { gap: 0 8px; }
    `,
  ];
}
