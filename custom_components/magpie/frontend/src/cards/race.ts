import { Task } from "@lit/task";
import { mdiChartLine } from "@mdi/js";
import { css, html, nothing } from "lit";
import { customElement, state } from "lit/decorators.js";
import type { Curves, Leaderboard, Portfolio } from "../data/state";
import { coin } from "../format";
import { empty, loaded } from "../parts/bits";
import "../parts/chart";
import type { ChartData } from "../parts/chart";
import { leaderboard, leaderboardStyles } from "../parts/leaderboard";
import { traderColour } from "../parts/palette";
import {
  configuredRange,
  RANGES as DAYS,
  rangeButtons,
  rangeField,
  rangeStyles,
} from "../parts/ranges";
import "../parts/promotion";
import { causeWords } from "../words";
import { type CardConfig, MagpieCard } from "./card";

const RANGES = {
  record: { short: "Record", label: "The brain's record", days: undefined },
  ...DAYS,
};
type Range = keyof typeof RANGES;

interface RaceConfig extends CardConfig {
  range?: Range;
}

/** Every trader's curve, and the leaderboard. */
@customElement("magpie-race-card")
export class RaceCard extends MagpieCard<RaceConfig> {
  static override fields = [rangeField(RANGES)];

  @state() private range: Range = "record";
  @state() private opened?: string;

  private readonly curves = new Task(this, {
    args: () => [this.revision, this.range] as const,
    task: this.whenRunning(async (portfolio) =>
      chartData(
        await this.read<Curves>("curves", {
          days: RANGES[this.range].days,
          record: this.range === "record",
        }),
        portfolio,
      ),
    ),
  });

  /** The ranking over any range but the brain's record, which the state has already. */
  private readonly board = new Task(this, {
    args: () => [this.revision, this.range, this.opened] as const,
    task: this.whenRunning(async () => {
      const { range, opened: trader } = this;
      if (range === "record") return null;
      const board = await this.read<Leaderboard>("leaderboard", {
        days: RANGES[range].days,
        trader,
      });
      return { ...board, range };
    }),
  });

  override setConfig(config: RaceConfig): void {
    this.range = configuredRange(config.range, RANGES) ?? "record";
    super.setConfig(config);
  }

  protected heading(): string {
    return "Race";
  }

  protected override tools() {
    return rangeButtons(
      this.range,
      (range) => {
        this.range = range;
      },
      RANGES,
    );
  }

  protected body(portfolio: Portfolio) {
    const toggle = (id: string) => {
      this.opened = this.opened === id ? undefined : id;
    };
    const promotion = (id: string) =>
      this.admin
        ? html`<magpie-promotion .hass=${this.hass} .portfolio=${portfolio} .trader=${id}></magpie-promotion>`
        : nothing;
    const { format, opened, range } = this;
    const show = (ranking: Leaderboard) =>
      leaderboard({ ranking, portfolio, format, opened, toggle, promotion });
    // Another range's ranking must not stay up, if this one's is slow or cannot be read.
    const { value, error } = this.board;
    const current = value?.range === range ? value : undefined;
    return html`${loaded(this.curves, (data) => this.chart(data))}
    ${range === "record" ? show(portfolio.leaderboard) : loaded({ value: current, error, run: () => this.board.run() }, show)}`;
  }

  private chart(data: ChartData) {
    const span = (data.times.at(-1) ?? 0) - (data.times[0] ?? 0);
    if (span < MIN_SPAN_SECONDS) {
      return empty(mdiChartLine, "The race has just begun. The curves gain a point every hour.");
    }
    const key = (shown: boolean, sign: unknown, text: string) =>
      shown ? html`<span>${sign} ${text}</span>` : nothing;
    return html`<div class="stack tight">
      <magpie-chart .data=${data} .format=${this.format} .highlight=${this.opened}></magpie-chart>
      <p class="key row wrap small">
        ${key(
          data.marks.some(({ buy }) => buy),
          html`<span class="up">▲</span>`,
          "Bought",
        )}
        ${key(
          data.marks.some(({ buy }) => !buy),
          html`<span class="down">▼</span>`,
          "Sold",
        )}
        ${key(
          data.lines.some(({ unable }) => unable?.some(Boolean)),
          html`<span class="dots"></span>`,
          "Could not act",
        )}
        ${key(
          data.lines.some(({ dead }) => dead),
          "✕",
          "Stopped",
        )}
      </p>
    </div>`;
  }

  static override styles = [
    MagpieCard.styles,
    leaderboardStyles,
    rangeStyles,
    css`
      .key { justify-content: center; gap: 0 12px; }
      .dots { display: inline-block; width: 18px; border-top: 2px dotted; vertical-align: middle; }
    `,
  ];
}

const MIN_SPAN_SECONDS = 1800;

function chartData({ times, traders, trades }: Curves, portfolio: Portfolio): ChartData {
  const lines = portfolio.traders.map(({ id, name, status }) => ({
    id,
    name,
    colour: traderColour(portfolio.traders, id),
    values: traders[id]?.return_pct ?? times.map(() => null),
    equity: traders[id]?.equity,
    unable: traders[id]?.unable.map((cause, index) =>
      cause && traders[id]?.return_pct[index] !== null ? causeWords(cause) : null,
    ),
    dead: id in traders && !["active", "on_fallback", "halted"].includes(status),
  }));
  const marks = trades.map(({ index, action, pairs }) => {
    const coins = Object.entries(pairs).map(
      ([pair, count]) => coin(pair) + (count > 1 ? ` ×${count}` : ""),
    );
    return {
      index,
      buy: action === "buy",
      text: `${action === "buy" ? "Bought" : "Sold"} ${coins.join(", ")}`,
    };
  });
  return { times, lines, marks };
}
