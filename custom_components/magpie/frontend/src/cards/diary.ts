import { Task } from "@lit/task";
import { mdiBookOpenVariant, mdiChevronDown, mdiChevronLeft, mdiChevronRight } from "@mdi/js";
import { css, html, nothing } from "lit";
import { customElement, state } from "lit/decorators.js";
import { repeat } from "lit/directives/repeat.js";
import type { Holds, Page, Row } from "../data/diary";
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
  /** The run of holds that is open, by its oldest row, and where each of its pages begins. */
  @state() private run?: { first: number; trail: number[] };

  private readonly page = new Task(this, {
    args: () => [this.revision, this.chosen, this.filters, this.trail, this.config.rows] as const,
    task: this.whenRunning(async (portfolio) => {
      const { chosen } = this;
      const trader = this.trader(portfolio);
      if (!trader && chosen !== EVERYONE) return null;
      const page = await this.read<Page>("diary", {
        ...this.query(portfolio),
        before: this.trail.at(-1),
        fold: true,
      });
      return { ...page, chosen };
    }),
  });

  private readonly holds = new Task(this, {
    args: () => [this.run] as const,
    task: this.whenRunning(async (portfolio) => {
      if (!this.run) return null;
      const { first, trail } = this.run;
      const page = await this.read<Page>("diary", {
        ...this.query(portfolio),
        before: trail.at(-1),
      });
      const rows = page.rows.filter(({ id }) => id >= first);
      return { first, rows, next: page.next !== null && page.next > first ? page.next : null };
    }),
  });

  private query(portfolio: Portfolio) {
    return {
      trader: this.trader(portfolio)?.id,
      sleeve: this.filters.sleeve || undefined,
      outcome: this.filters.outcome || undefined,
      limit: this.config.rows ?? DEFAULT_ROWS,
    };
  }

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
        ? html`<div>${this.list(page.rows)}${this.pager(page, this.trail, (trail) => {
            this.trail = trail;
          })}</div>`
        : loading(),
    );
  }

  private filter(change: Partial<typeof this.filters>): void {
    this.filters = { ...this.filters, ...change };
    this.trail = [];
    this.run = undefined;
  }

  private list(rows: Row[]) {
    if (rows.length)
      return html`<ol>${repeat(
        rows,
        ({ id }) => id,
        (row) => (row.holds ? this.folded(row, row.holds) : this.entry(row)),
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

  private folded(newest: Row, { first_id: first, slots, since }: Holds) {
    const { format, run } = this;
    const open = run?.first === first;
    const toggle = () => {
      this.run = open ? undefined : { first, trail: [newest.id + 1] };
    };
    const turn = (trail: number[]) => {
      this.run = { first, trail };
    };
    const rows = (page: (Page & { first: number }) | null) =>
      run && page?.first === first
        ? html`<ol>${page.rows.map((row) => this.entry(row))}</ol>${this.pager(page, run.trail, turn, 1)}`
        : loading();
    return html`<li>
      <button class="entry" aria-expanded=${open} @click=${toggle}>
        ${disc(outcomeLook("held"))}
        <span class="what"><span class="strong">Held ${format.number(slots)} times:</span> Chose to wait</span>
        ${!open && newest.reason ? html`<span class="why clip soft">Latest: ${newest.reason}</span>` : nothing}
        <span class="when small"><span>${format.when(newest.time)}</span><span class="where clip">from ${format.when(since)}</span></span>
        ${icon(mdiChevronDown)}
      </button>
      ${open ? html`<div class="run">${loaded(this.holds, rows)}</div>` : nothing}
    </li>`;
  }

  private entry(row: Row): unknown {
    const { format } = this;
    const look = rowLook(row);
    const open = this.opened === row.id;
    const toggle = () => {
      this.opened = open ? undefined : row.id;
    };
    const why = !open && row.outcome !== "switched" && (row.reason || row.message);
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

  /** `top` is the length of the trail on the first page. */
  private pager({ next }: Page, trail: number[], turn: (trail: number[]) => void, top = 0) {
    if (next === null && trail.length === top) return nothing;
    const newer = () => turn(trail.slice(0, -1));
    const older = () => {
      // The page that is still shown while the next one loads must not be stepped past twice.
      if (next !== null && next !== trail.at(-1)) turn([...trail, next]);
    };
    return html`<nav class="row" aria-label="Pages">
      <button class="button" ?disabled=${trail.length === top} @click=${newer}>${icon(mdiChevronLeft)}Newer</button>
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
      .run { margin: 0 8px 8px 24px; padding: 0 8px; border-inline-start: 2px solid var(--line); }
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
      .where:empty { display: none; }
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
