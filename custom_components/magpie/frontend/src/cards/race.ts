import { Task } from "@lit/task";
import { mdiChartLine } from "@mdi/js";
import { css, html, nothing } from "lit";
import { customElement, state } from "lit/decorators.js";
import type { Curves, Portfolio } from "../data/state";
import { coin } from "../format";
import { empty, loaded } from "../parts/bits";
import "../parts/chart";
import type { ChartData } from "../parts/chart";
import { leaderboard, leaderboardStyles } from "../parts/leaderboard";
import { traderColour } from "../parts/palette";
import {
  configuredRange,
  RANGE_FIELD,
  RANGES,
  type Range,
  rangeButtons,
  rangeStyles,
} from "../parts/ranges";
import { causeWords } from "../words";
import { type CardConfig, MagpieCard } from "./card";

interface RaceConfig extends CardConfig {
  range?: Range;
}

/** Every trader's curve, and the leaderboard. */
@customElement("magpie-race-card")
export class RaceCard extends MagpieCard<RaceConfig> {
  static override fields = [RANGE_FIELD];

  @state() private range: Range = "all";
  @state() private opened?: string;

  private readonly curves = new Task(this, {
    args: () => [this.revision, this.range] as const,
    task: this.whenRunning(async (portfolio) =>
      chartData(await this.read<Curves>("curves", { days: RANGES[this.range].days }), portfolio),
    ),
  });

  override setConfig(config: RaceConfig): void {
    this.range = configuredRange(config.range) ?? "all";
    super.setConfig(config);
  }

  protected heading(): string {
    return "Race";
  }

  protected override tools() {
    return rangeButtons(this.range, (range) => {
      this.range = range;
    });
  }

  protected body(portfolio: Portfolio) {
    const toggle = (id: string) => {
      this.opened = this.opened === id ? undefined : id;
    };
    return html`${loaded(this.curves, (data) => this.chart(data))}
    ${leaderboard({ portfolio, format: this.format, opened: this.opened, toggle })}`;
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
