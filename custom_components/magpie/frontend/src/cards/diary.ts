import { Task } from "@lit/task";
import { mdiBookOpenVariant, mdiChevronDown, mdiChevronLeft, mdiChevronRight } from "@mdi/js";
import { css, html, nothing } from "lit";
import { customElement, state } from "lit/decorators.js";
import { repeat } from "lit/directives/repeat.js";
import type { Page, Row } from "../data/diary";
import type { Portfolio } from "../data/state";
import { disc, dotted, empty, icon, loaded, loading, select } from "../parts/bits";
import "../parts/opened-row";
import { headline, rowLook } from "../parts/row-words";
import { OUTCOMES, outcomeLook, sentence } from "../words";
import { MagpieCard } from "./card";
import { TRADER_FIELD, TraderCard, type TraderConfig, traderChoice } from "./trader-card";

const EVERYONE = "*";
const DEFAULT_ROWS = 10;
const MAX_ROWS = 50;

interface DiaryConfig extends TraderConfig {
  rows?: number;
}

/** What happened at each slot, a page at a time. */
@customElement("magpie-diary-card")
export class DiaryCard extends TraderCard<DiaryConfig> {
  static override fields = [
    TRADER_FIELD,
    {
      name: "rows",
      label: "Rows on a page",
      selector: { number: { min: 1, max: MAX_ROWS, mode: "box" } },
    },
  ];

  @state() private filters = { sleeve: "", outcome: "" };
  /** Where each page after the first begins, up to the one shown. */
  @state() private trail: number[] = [];
  @state() private opened?: number;

  private readonly page = new Task(this, {
    args: () => [this.revision, this.chosen, this.filters, this.trail, this.config.rows] as const,
    task: this.whenRunning(async (portfolio) => {
      const { chosen } = this;
      const trader = this.trader(portfolio);
      if (!trader && chosen !== EVERYONE) return null;
      const page = await this.read<Page>("diary", {
        trader: trader?.id,
        sleeve: this.filters.sleeve || undefined,
        outcome: this.filters.outcome || undefined,
        before: this.trail.at(-1),
        limit: this.config.rows ?? DEFAULT_ROWS,
      });
      return { ...page, chosen };
    }),
  });

  override setConfig(config: DiaryConfig): void {
    const rows = config.rows ?? DEFAULT_ROWS;
    if (!Number.isInteger(rows) || rows < 1 || rows > MAX_ROWS) {
      throw new Error(`rows must be a whole number from 1 to ${MAX_ROWS}`);
    }
    super.setConfig(config);
  }

  protected heading(): string {
    return "Diary";
  }

  protected override choose(trader: string): void {
    super.choose(trader);
    this.filter({ sleeve: "" });
  }

  protected body(portfolio: Portfolio) {
    const trader = this.trader(portfolio);
    const owners = !trader || trader.retired ? portfolio.traders : [trader];
    const sleeves = new Set(owners.flatMap((owner) => owner.sleeves.map(({ name }) => name)));
    return html`<div class="filters">
        ${this.traderSelect(portfolio, [...portfolio.traders.map(traderChoice), [EVERYONE, "All traders"]])}
        ${select("Sleeve", this.filters.sleeve, [["", "All sleeves"], ...[...sleeves].map((name) => [name, sentence(name)] as const)], (sleeve) => this.filter({ sleeve }))}
        ${select("Outcome", this.filters.outcome, [["", "All outcomes"], ...OUTCOMES.map((name) => [name, outcomeLook(name).word] as const)], (outcome) => this.filter({ outcome }))}
      </div>
      ${trader || this.chosen === EVERYONE ? this.rows() : this.unknownTrader()}`;
  }

  private rows() {
    // The last page stays while the next is read, and may be another trader's.
    return loaded(this.page, (page) =>
      page?.chosen === this.chosen
        ? html`<div>${this.list(page.rows)}${this.pager(page)}</div>`
        : loading(),
    );
  }

  private filter(change: Partial<typeof this.filters>): void {
    this.filters = { ...this.filters, ...change };
    this.trail = [];
  }

  private list(rows: Row[]) {
    if (rows.length)
      return html`<ol>${repeat(
        rows,
        ({ id }) => id,
        (row) => this.entry(row),
      )}</ol>`;
    if (this.trail.length) return empty(mdiBookOpenVariant, "There is nothing older.");
    const filtered = this.filters.sleeve || this.filters.outcome;
    return empty(
      mdiBookOpenVariant,
      filtered
        ? "Nothing matches these filters."
        : "Nothing yet. Every slot will leave a row here.",
    );
  }

  private entry(row: Row) {
    const { format } = this;
    const look = rowLook(row);
    const open = this.opened === row.id;
    const toggle = () => {
      this.opened = open ? undefined : row.id;
    };
    const why = !open && (row.reason || row.message);
    const where = dotted(this.chosen === EVERYONE && row.trader, sentence(row.sleeve));
    return html`<li>
      <button class="entry" aria-expanded=${open} @click=${toggle}>
        ${disc(look)}
        <span class="what"><span class="strong">${look.word}:</span> ${headline(row, format)}</span>
        ${why ? html`<span class="why clip soft">${why}</span>` : nothing}
        <span class="when small"><span>${format.when(row.time)}</span><span class="where clip">${where}</span></span>
        ${icon(mdiChevronDown)}
      </button>
      ${open ? html`<magpie-opened-row .row=${row} .format=${format} .read=${this.read}></magpie-opened-row>` : nothing}
    </li>`;
  }

  private pager({ next }: Page) {
    if (next === null && !this.trail.length) return nothing;
    const newer = () => {
      this.trail = this.trail.slice(0, -1);
    };
    const older = () => {
      // The page that is still shown while the next one loads must not be stepped past twice.
      if (next !== null && next !== this.trail.at(-1)) this.trail = [...this.trail, next];
    };
    return html`<nav class="row" aria-label="Pages">
      <button class="button" ?disabled=${!this.trail.length} @click=${newer}>${icon(mdiChevronLeft)}Newer</button>
      <button class="button" ?disabled=${next === null} @click=${older}>Older${icon(mdiChevronRight)}</button>
    </nav>`;
  }

  static override styles = [
    MagpieCard.styles,
    css`
      .filters { display: grid; grid-template-columns: 1fr 1fr; gap: 8px; }
      .filters > :first-child { grid-column: span 2; }
      ol { margin: 0 -8px; }
      li + li { border-top: 1px solid var(--line); }
      .entry {
        display: grid; grid-template: "disc what more" "disc why more" "disc when more" / auto minmax(0, 1fr) auto;
        gap: 0 12px; align-items: center; width: 100%; padding: 8px; line-height: 1.4;
      }
      .entry:hover, .entry[aria-expanded="true"], magpie-opened-row { background: var(--wash); }
      .entry .disc { grid-area: disc; }
      .entry > svg.icon { grid-area: more; color: var(--soft); }
      .entry[aria-expanded="true"] > svg.icon { rotate: 180deg; }
      .what { grid-area: what; }
      .what:not(:has(+ .why)) { grid-row-end: why; }
      .why { grid-area: why; }
      .when { grid-area: when; display: flex; gap: 0 4px; white-space: nowrap; }
      .where::before { content: "· "; }
      magpie-opened-row { padding: 4px 8px 16px; }
      nav { justify-content: space-between; margin: 4px -8px -8px; }
      nav .button { gap: 0; padding: 0 12px; }
      @container (min-width: 480px) {
        .filters { grid-template-columns: repeat(3, 1fr); }
        .filters > :first-child { grid-column: auto; }
        .entry { grid-template: "disc what when more" "disc why when more" / auto minmax(0, 1fr) auto auto; }
        .where::before { content: none; }
        .when { display: grid; max-width: 180px; text-align: end; }
        magpie-opened-row { padding-inline: 56px 16px; }
      }
    `,
  ];
}
