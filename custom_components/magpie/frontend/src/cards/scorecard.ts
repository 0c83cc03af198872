import { Task } from "@lit/task";
import { css, html, nothing } from "lit";
import { customElement, state } from "lit/decorators.js";
import { errorText, perform } from "../data/hass";
import type { Band, Evidence, RoundTrips, Scorecard } from "../data/scorecard";
import type { Cost, Portfolio, Trader } from "../data/state";
import { coin, trend } from "../format";
import { alert, disc, dotted, loaded, loading, stats } from "../parts/bits";
import { VERDICTS } from "../parts/verdicts";
import { causeWords } from "../words";
import { MagpieCard } from "./card";
import { TraderCard, traderChoice } from "./trader-card";

// With fewer calls than this, a hit rate is mostly noise and is drawn faintly.
const FEW_CALLS = 10;
// What `magpie.set_lessons` takes.
const LONGEST_LESSONS = 2000;

/** Whether a trader's calls came true, what they cost, and what it has learned. */
@customElement("magpie-scorecard-card")
export class ScorecardCard extends TraderCard {
  /** The note that is being edited, and whose it is. */
  @state() private draft?: { trader: string; text: string; refusal?: string; saving?: boolean };

  private readonly scorecard = new Task(this, {
    args: () => [this.revision, this.chosen] as const,
    task: this.whenRunning(async (portfolio) => {
      const trader = this.trader(portfolio);
      return trader ? this.read<Scorecard>("scorecard", { trader: trader.id }) : null;
    }),
  });

  protected heading(): string {
    return "Was it right?";
  }

  protected override tools(portfolio: Portfolio) {
    return this.traderSelect(
      portfolio,
      portfolio.traders.filter(({ role }) => role !== "hodler").map(traderChoice),
    );
  }

  protected body(portfolio: Portfolio) {
    const trader = this.trader(portfolio);
    if (!trader) return this.unknownTrader();
    return loaded(this.scorecard, (card) => {
      // The last result stays while the next is read, and may be another trader's.
      if (card?.trader_id !== trader.id) return loading();
      return [
        this.verdict(card),
        section("Calls", this.calls(card)),
        section("Round trips", this.roundTrips(card.round_trips)),
        section("What it cost", this.costs(trader, portfolio)),
        this.lessons(card, trader),
        this.earlierRecords(card),
        this.reflections(trader),
      ];
    });
  }

  private verdict({ verdict, evidence }: Scorecard) {
    const look = VERDICTS[verdict];
    return html`<div class="verdict row">
        ${disc(look)}
        <div class="grow"><p class="strong">${look.title}</p><p class="small">${look.meaning}</p></div>
      </div>
      ${this.meter(evidence, look.tone)}`;
  }

  private meter({ value, promising_at, skill_at }: Evidence, tone: string) {
    const along = (level: number) =>
      Math.max(0, Math.min(100, (100 * Math.log(level)) / Math.log(skill_at)));
    const level = this.format.number(value, { maximumSignificantDigits: 2 });
    const words = `Evidence ${level}. Promising takes ${promising_at}, and skill ${skill_at}.`;
    return html`<div class="meter ${tone}" role="img" aria-label=${words} title=${words}>
      <div class="track">
        <div class="bar" style="width: ${Math.max(2, along(value))}%"></div>
        <div class="tick" style="left: ${along(promising_at)}%"></div>
      </div>
      <div class="scale small">
        <span>No evidence</span>
        ${along(promising_at) < 80 ? html`<span class="middle" style="left: ${along(promising_at)}%">Promising</span>` : nothing}
        <span>Skill</span>
      </div>
    </div>`;
  }

  private calls({ grades }: Scorecard) {
    const { format } = this;
    const unpriced =
      grades.ungraded > 0 && `${format.count(grades.ungraded, "call")} had no price to grade by`;
    if (!grades.count) {
      return html`<p class="soft">None has been graded yet. A buy or a sale is graded once its sleeve's horizon has passed.${unpriced ? ` ${unpriced}.` : ""}</p>`;
    }
    return html`<p>
        Right in <span class="strong">${format.number(grades.hits)} of ${format.count(grades.count, "call")}</span>
        (${format.percent(grades.hit_rate_pct)})<br />
        <span class="small">Chance alone would have scored ${format.percent(grades.base_rate_pct)}.</span>
      </p>
      <table>
        <tr><th>Confidence</th><th colspan="2">Hit rate</th><th class="number">Calls</th></tr>
        ${grades.bands.filter(({ count }) => count).map((band) => this.band(band))}
      </table>
      ${grades.bands.some(({ count, low }) => count && low !== null) ? html`<p class="row small"><span class="sample"></span>Where the bar ends if its confidence is honest</p>` : nothing}
      <p class="small prose">${lines(
        grades.brier !== null &&
          `Brier score ${format.number(grades.brier, { maximumFractionDigits: 2 })} (0 is perfect, 0.25 a coin toss)`,
        grades.overlapping > 0 &&
          `${format.count(grades.overlapping, "overlapping call")} left out`,
        unpriced,
      )}</p>`;
  }

  private band({ low, high, count, hit_rate_pct }: Band) {
    const { format } = this;
    const stated = low !== null && high !== null;
    return html`<tr>
      <td class="said">${stated ? `${format.number(100 * low)}–${format.share(high)}` : "Not stated"}</td>
      <td class="plot">
        <div class="track accent ${count < FEW_CALLS ? "faint" : ""}">
          <div class="bar" style="width: ${hit_rate_pct ?? 0}%"></div>
          ${stated ? html`<div class="claim" style="left: ${100 * low}%; width: ${100 * (high - low)}%"></div>` : nothing}
        </div>
      </td>
      <td class="number strong">${format.percent(hit_rate_pct)}</td>
      <td class="number soft">${format.number(count)}</td>
    </tr>`;
  }

  private roundTrips(trips: RoundTrips) {
    const { format } = this;
    if (!trips.count) return html`<p class="soft">Nothing that was bought has been sold yet.</p>`;
    return stats([
      { label: "Closed", value: format.number(trips.count) },
      { label: "Won", value: format.percent(trips.win_rate_pct) },
      { label: "After fees", value: format.gain(trips.profit), style: trend(trips.profit) },
      { label: "Average win", value: format.gain(trips.average_win) },
      { label: "Average loss", value: format.gain(trips.average_loss) },
      { label: "Held for", value: format.duration(trips.average_holding_seconds) },
    ]);
  }

  private costs({ fees, ai_cost }: Trader, portfolio: Portfolio) {
    const { month, budget_usd } = portfolio.ai_cost;
    const budget = budget_usd !== null && `of ${this.format.dollars(budget_usd)}`;
    return stats([
      { label: "Fees", value: this.format.money(fees) },
      this.aiCost("AI", ai_cost.total),
      month.calls > 0 && this.aiCost("All AI this month", month, budget),
    ]);
  }

  private aiCost(label: string, { usd, estimated, unknown_calls }: Cost, note?: string | false) {
    if (usd === null) return { label, value: "Unknown", note: "no price set" };
    const partial =
      unknown_calls > 0 && `plus ${this.format.count(unknown_calls, "unpriced call")}`;
    return {
      label,
      value: `${estimated ? "≈ " : ""}${this.format.dollars(usd)}`,
      note: dotted(note, partial),
    };
  }

  private lessons(
    { lessons, versions, takes_lessons, last_review: review }: Scorecard,
    trader: Trader,
  ) {
    const { format } = this;
    const written = versions.filter(({ text }) => text);
    const [latest, earlier] = lessons ? [written[0], written.slice(1)] : [undefined, written];
    const failed = review && !review.ok;
    const editable = this.admin && takes_lessons;
    if (!lessons && !failed && !editable) return nothing;
    const draft = this.draft?.trader === trader.id ? this.draft : undefined;
    const edit = () => {
      this.draft = { trader: trader.id, text: lessons ?? "" };
    };
    const signed = (version?: (typeof versions)[number]) =>
      version ? dotted(format.date(version.time), version.model) : "";
    return section(
      "Lessons",
      html`${failed ? alert("warning", `The review of ${format.date(review.time)} failed`, html`<p>${review.cause ? causeWords(review.cause) : review.message}</p>`) : nothing}
      ${draft ? this.editor(draft) : lessons ? note(lessons, signed(latest)) : html`<p class="soft">None. A note here is shown to the model before each decision.</p>`}
      ${
        editable && !draft
          ? html`<div class="row buttons">
              <button class="button" @click=${edit}>${lessons ? "Edit" : "Write a note"}</button>
              ${lessons ? html`<button class="button" @click=${() => this.save(trader.id, "")}>Clear</button>` : nothing}
            </div>`
          : nothing
      }
      ${
        earlier.length
          ? html`<details>
              <summary class="soft">${format.count(earlier.length, "earlier note")}</summary>
              <div class="stack">${earlier.map((version) => note(version.text, signed(version)))}</div>
            </details>`
          : nothing
      }`,
    );
  }

  private editor(draft: NonNullable<typeof this.draft>) {
    const typed = (event: Event) => {
      draft.text = (event.target as HTMLTextAreaElement).value;
    };
    const cancel = () => {
      this.draft = undefined;
    };
    return html`<textarea aria-label="Lessons" rows="6" maxlength=${LONGEST_LESSONS} .value=${draft.text} @input=${typed}></textarea>
      <p class="small">The model's next review starts from this note, and may rewrite it.</p>
      ${draft.refusal ? alert("bad", draft.refusal) : nothing}
      <div class="row buttons">
        <button class="button" ?disabled=${draft.saving} @click=${() => this.save(draft.trader, draft.text)}>Save</button>
        <button class="button" @click=${cancel}>Cancel</button>
      </div>`;
  }

  private async save(trader: string, text: string): Promise<void> {
    if (this.draft?.trader === trader) this.draft = { trader, text, saving: true };
    try {
      const config_entry_id = this.running?.portfolio.config_entry_id;
      await perform(this.hass, "magpie.set_lessons", { config_entry_id, trader, lessons: text });
      await this.scorecard.run();
      this.draft = undefined;
    } catch (error) {
      this.draft = { trader, text, refusal: errorText(error) };
    }
  }

  private earlierRecords({ earlier_records: records }: Scorecard) {
    const { format } = this;
    const lines = records.map(({ until, verdict, evidence, grades }) =>
      note(
        dotted(
          VERDICTS[verdict].title,
          grades.count > 0 &&
            `right in ${format.number(grades.hits)} of ${format.count(grades.count, "call")}`,
        ),
        `${evidence.since ? format.date(evidence.since) : "From the start"} to ${format.date(until)}`,
      ),
    );
    return lines.length ? section("Before its model, strategy or prompt changed", lines) : nothing;
  }

  private reflections({ reflections = [], weekly_summary: week }: Trader) {
    const { format } = this;
    const notes = reflections.map(({ time, pair, profit, text }) =>
      note(text, dotted(format.date(time), coin(pair), format.gain(profit))),
    );
    return [
      week ? section("The week", note(week.text, format.date(week.time))) : nothing,
      notes.length ? section("Reflections", notes) : nothing,
    ];
  }

  static override styles = [
    MagpieCard.styles,
    css`
      .verdict { gap: 12px; }
      .track { position: relative; height: 8px; border-radius: 4px; background: color-mix(in srgb, var(--ink) 10%, transparent); }
      .bar { height: 100%; border-radius: 4px; background: var(--tone); }
      .faint .bar { opacity: 0.6; }
      .tick { position: absolute; inset-block: -3px; width: 2px; background: var(--soft); }
      .claim { position: absolute; inset-block: -6px; }
      .claim, .sample { background: color-mix(in srgb, var(--amber-color) 40%, transparent); }
      .sample { flex: none; width: 12px; height: 12px; }
      .scale { position: relative; display: flex; justify-content: space-between; margin-top: 4px; }
      .middle { position: absolute; translate: -50%; }
      th, td { white-space: nowrap; }
      .plot { width: 100%; }
      .buttons { margin-inline-start: -16px; }
      textarea { box-sizing: border-box; width: 100%; padding: 8px; border: 1px solid var(--line); border-radius: 8px; background: var(--paper); color: inherit; font: inherit; resize: vertical; }
    `,
  ];
}

function section(title: string, content: unknown) {
  return html`<section class="stack tight ruled"><h3>${title}</h3>${content}</section>`;
}

function lines(...parts: (string | false)[]): string {
  return parts.filter(Boolean).join("\n");
}

function note(text: string, signature: string) {
  return html`<div><p class="prose">${text}</p><p class="small">${signature}</p></div>`;
}
