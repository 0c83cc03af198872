/** The ranking, which is also the chart's legend. A row opens to the rest of its figures. */

import { css, html, nothing } from "lit";
import { keyed } from "lit/directives/keyed.js";
import type { Leaderboard, Portfolio, Standing, Trader } from "../data/state";
import { type Format, trend } from "../format";
import { causeWords, modelWords, statusLook } from "../words";
import { chip, dotted, stats, swatch } from "./bits";
import { traderColour } from "./palette";
import { VERDICTS } from "./verdicts";

interface Board {
  ranking: Leaderboard;
  portfolio: Portfolio;
  format: Format;
  opened?: string;
  toggle(id: string): void;
  promotion(id: string): unknown;
}

export function leaderboard(board: Board) {
  const { since, rows } = board.ranking;
  return html`<section class="board" aria-label="Leaderboard">
    <div class="standing small">
      <span class="caption">Ranked since ${board.format.date(since)}</span>
      <span class="wide">Status</span>
      <span class="wide">Verdict</span>
      <span class="number medium">Vs hodler</span>
      <span class="number">Return</span>
    </div>
    <ol>${rows.map((row) => standing(row, board))}</ol>
  </section>`;
}

function standing(row: Standing, { portfolio, format, opened, toggle, promotion }: Board) {
  const trader = portfolio.traders.find(({ id }) => id === row.id);
  const status = statusLook(row.status);
  const verdict = VERDICTS[row.verdict];
  const hodler = row.role === "hodler";
  // The halt is the same for everyone, and the overview explains it.
  const why = row.status !== "halted" && row.status_reason && causeWords(row.status_reason);
  const changeStyle = (value: number | null) => (row.rank === null ? "soft" : trend(value));
  const promotable = row.role === "arm" && !["retired", "standing_aside"].includes(row.status);
  return html`<li>
    <button class="standing" aria-expanded=${opened === row.id} @click=${() => toggle(row.id)}>
      <span class="rank soft">${row.rank ?? "–"}</span>
      ${swatch(traderColour(portfolio.traders, row.id))}
      <span class="who">
        <span class="clip strong">${row.name}${row.role === "brain" ? html` <span class="small">brain</span>` : nothing}</span>
        <span class="clip small">${dotted(trader?.own_rules && "own rules", modelWords(row.model))}</span>
      </span>
      <span class="wide">${row.status === "active" ? html`<span class="soft">${status.word}</span>` : chip(status)}</span>
      <span class="wide">${hodler ? nothing : row.verdict === "undecided" ? html`<span class="soft">${verdict.word}</span>` : chip(verdict)}</span>
      <span class="number medium soft">${hodler ? nothing : format.change(row.vs_hodl_pct)}</span>
      <span class="number strong ${changeStyle(row.return_pct)}">${format.change(row.return_pct)}</span>
      <span class="flags narrow">
        ${row.status === "active" ? nothing : chip(status)}${row.verdict === "undecided" ? nothing : chip(verdict)}
      </span>
      ${row.provisional ? provisional(row, format) : nothing}
      ${row.status === "retired" ? html`<span class="flags small">Its own record, from ${format.date(row.since)}</span>` : nothing}
      ${why ? html`<span class="flags small toned ${status.tone}">${dotted(why, trader?.retired && format.date(trader.retired))}</span>` : nothing}
    </button>
    ${opened === row.id ? html`<div class="figures stack tight">${figures(row, trader, format)}${promotable ? keyed(row.id, promotion(row.id)) : nothing}</div>` : nothing}
  </li>`;
}

function provisional(row: Standing, format: Format) {
  const gap = (points: number | null, rival: string) =>
    points !== null && `${format.change(points)} vs ${rival}`;
  return html`<span class="flags small">
    ${chip({ word: "Provisional", tone: "neutral" })}
    ${dotted(`Since ${format.date(row.since)}`, row.role !== "brain" && gap(row.vs_brain_pct, "brain"), gap(row.vs_hodl_pct, "hodler"))}
  </span>`;
}

function figures(row: Standing, trader: Trader | undefined, format: Format) {
  const period = trader?.retired
    ? format.period(row.since, trader.retired)
    : `Since ${format.date(row.since)}`;
  return html`
    ${trader?.status_message ? html`<p class="prose">${trader.status_message}</p>` : nothing}
    <h3>${period}</h3>
    ${stats([
      { label: "After AI cost", value: format.change(row.return_after_ai_pct) },
      row.role !== "brain" && { label: "Vs brain", value: format.change(row.vs_brain_pct) },
      row.role !== "hodler" && { label: "Vs hodler", value: format.change(row.vs_hodl_pct) },
      { label: "Worst fall", value: format.percent(row.drawdown_pct, 1) },
      { label: "Trades", value: format.number(row.trades) },
      { label: "Fees", value: format.money(row.fees) },
      {
        label: "AI cost",
        value: format.money(row.ai_cost),
        note: row.ai_cost_estimated && "estimated",
      },
      { label: "Slots answered", value: format.percent(row.answered_pct) },
    ])}
    <h3>Whatever the range</h3>
    ${stats([
      {
        label: "Equity",
        value: format.money(trader?.equity),
        note: trader?.retired ? "at the end" : "now",
      },
      {
        label: "Books' return",
        value: format.change(row.total_return_pct),
        note: trader && `since ${format.date(trader.joined)}`,
      },
      row.role !== "hodler" && {
        label: "Verdict",
        value: VERDICTS[row.verdict].title,
        note: trader && `since ${format.date(trader.evidence.since)}`,
      },
    ])}`;
}

export const leaderboardStyles = css`
  .board { margin: 0 -8px -8px; }
  .board li { border-top: 1px solid var(--line); }
  .standing {
    display: grid; grid-template-columns: 16px 10px minmax(0, 1fr) 76px; gap: 0 8px; align-items: center;
    width: 100%; padding: 6px 8px;
  }
  button.standing:hover, button.standing[aria-expanded="true"], .figures { background: var(--wash); }
  .caption { grid-column: 1 / 4; }
  .rank { text-align: center; white-space: nowrap; }
  .who { display: grid; line-height: 1.35; }
  .who .strong .small { font-weight: 400; }
  .flags { grid-column: 3 / -1; }
  .flags .chip { margin: 2px 4px 2px 0; }
  .flags.small { color: color-mix(in srgb, var(--tone) 70%, var(--ink)); }
  .figures { padding: 4px 8px 12px 50px; }
  .wide, .medium { display: none; }
  @container (min-width: 420px) {
    .standing { grid-template-columns: 16px 10px minmax(0, 1fr) 76px 76px; }
    .medium { display: block; }
  }
  @container (min-width: 640px) {
    .standing { grid-template-columns: 16px 10px minmax(0, 1fr) 128px 104px 76px 84px; }
    .wide { display: block; }
    .narrow { display: none; }
  }
`;
