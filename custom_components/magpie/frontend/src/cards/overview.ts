import { mdiPlay, mdiStop, mdiTimerSand } from "@mdi/js";
import { css, html, nothing, type PropertyValues } from "lit";
import { customElement, state } from "lit/decorators.js";
import type { Row } from "../data/diary";
import { errorText, navigate, perform } from "../data/hass";
import type { Portfolio, Problem, Trader } from "../data/state";
import { trend } from "../format";
import { alert, chip, disc, dotted, icon, refusalAlert, stats } from "../parts/bits";
import { headline, rowLook } from "../parts/row-words";
import { causeWords, feedName, ruleWords, sentence, statusLook, WAITS } from "../words";
import { INTEGRATION_PAGE, MagpieCard } from "./card";

/** How the brain is doing, what is wrong, and the halt. */
@customElement("magpie-overview-card")
export class OverviewCard extends MagpieCard {
  @state() private confirming = false;
  @state() private busy = false;
  @state() private refusal?: string;

  override getCardSize(): number {
    return 5;
  }

  protected override willUpdate(changed: PropertyValues): void {
    super.willUpdate(changed);
    // Someone else may have resumed meanwhile. The next halt starts from the first question.
    if (!this.running?.portfolio.halted) this.confirming = false;
  }

  protected heading(portfolio?: Portfolio): string {
    return portfolio?.name ?? "Magpie";
  }

  protected override tools({ traders: [brain] }: Portfolio) {
    return chip(statusLook(brain.status));
  }

  protected body(portfolio: Portfolio) {
    const [brain] = portfolio.traders;
    const { format } = this;
    return html`
      <div class="band">
        <div class="worth">
          <p class="soft">
            Profit after fees since ${format.date(brain.joined)}${brain.stale ? html`, <span class="toned warning">at old prices</span>` : nothing}
          </p>
          <p class="profit ${trend(brain.profit)}">${format.gain(brain.profit)}</p>
          ${brain.ai_cost.total.calls ? this.afterAi(brain) : nothing}
        </div>
        ${this.figures(portfolio)}
        <div class="halt">${portfolio.halted ? this.resumeButton(portfolio) : this.haltButton()}</div>
      </div>
      ${refusalAlert(this.refusal)}
      ${portfolio.halted ? this.haltNotice(portfolio) : nothing}
      ${portfolio.paused && !portfolio.halted ? alert("warning", "Buying is paused", html`<p>Sales, exits and stops carry on.</p>`) : nothing}
      ${portfolio.problems.map((problem) => this.problem(problem, portfolio))}
      ${this.waits(portfolio)}
      ${portfolio.last_decision ? this.lastDecision(portfolio.last_decision, brain.model) : nothing}
    `;
  }

  private afterAi({ profit_after_ai: profit, ai_cost }: Trader) {
    const unknown = ai_cost.total.unknown_calls;
    if (profit === null) return html`<p class="soft">Profit after AI cost is unknown</p>`;
    return html`<p class="soft">
      <span class="strong ${trend(profit)}">${this.format.gain(profit)}</span> after AI cost${unknown ? `, not counting ${this.format.count(unknown, "call")} of unknown cost` : nothing}
    </p>`;
  }

  private figures({ traders: [brain], profit_today, next_cycle, halted }: Portfolio) {
    const { format } = this;
    const gap = trend(brain.vs_hodl_pct);
    const next = halted ? null : next_cycle;
    return stats([
      { label: "Put in", value: format.money(brain.put_in) },
      { label: "Worth now", value: format.money(brain.equity), style: "equity" },
      {
        label: "Today",
        value: format.gain(profit_today),
        style: trend(profit_today),
      },
      {
        label: "Return",
        value: format.change(brain.return_pct),
        style: trend(brain.return_pct),
        note: "time-weighted",
      },
      {
        label: "Vs hodler",
        value: format.change(brain.vs_hodl_pct),
        style: gap,
        note:
          typeof brain.vs_hodl_pct === "number" &&
          ({ up: "ahead", down: "behind" }[gap] ?? "level"),
      },
      {
        label: "Next slot",
        value: next ? format.time(next) : "None",
        note: next ? format.until(next) : halted && "while halted",
      },
    ]);
  }

  // A portfolio that is starting, or has failed to, would trade as soon as it runs.
  protected override absence() {
    const halt = this.haltEntity && this.hass.states[this.haltEntity]?.state;
    return html`${super.absence()}
      ${halt === "off" ? html`<div class="halt">${this.haltButton()}</div>` : nothing}
      ${halt === "on" ? alert("warning", "Trading is halted, and stays so once it runs") : nothing}
      ${this.refusal ? alert("bad", this.refusal) : nothing}`;
  }

  private haltButton() {
    if (!this.haltEntity) {
      return html`<p class="small">Enable the Halt switch to halt from here.</p>`;
    }
    return html`<button class="button filled bad" @click=${() => this.turn("on")}>
      ${icon(mdiStop)}Halt trading
    </button>`;
  }

  // It asks first, or a double tap on Halt would undo itself.
  private resumeButton({ money }: Portfolio) {
    if (!this.admin || !this.haltEntity) {
      return html`<p class="small">Only an administrator can resume, with the Halt switch.</p>`;
    }
    const ask = (confirming: boolean) => () => {
      this.confirming = confirming;
    };
    return html`<button class="button outlined" aria-expanded=${this.confirming} @click=${ask(!this.confirming)}>
        ${this.confirming ? "Stay halted" : html`${icon(mdiPlay)}Resume`}
      </button>
      ${
        this.confirming
          ? html`<button class="button filled accent" ?disabled=${this.busy} @click=${() => this.turn("off")}>
              ${money === "live" ? "Yes, trade real money" : "Yes, resume trading"}
            </button>`
          : nothing
      }`;
  }

  private haltNotice({ halt_reason }: Portfolio) {
    const why = halt_reason ? `${causeWords(halt_reason)}. ` : "";
    return alert(
      "warning",
      "Trading is halted",
      html`<p>${why}No trader decides. Resting stops stay in place.</p>`,
    );
  }

  private problem({ title, description, repair }: Problem, { name }: Portfolio) {
    const [page, text] = repair
      ? ["/config/repairs", "Open Repairs"]
      : [INTEGRATION_PAGE, "Open the integration"];
    const body = html`${description.split("\n\n").map((part) => html`<p class="prose">${part}</p>`)}
      ${this.admin ? html`<a href=${page} @click=${navigate}>${text}</a>` : nothing}`;
    const short = title.startsWith(`${name}: `) ? title.slice(name.length + 2) : title;
    return alert("bad", short.charAt(0).toUpperCase() + short.slice(1), body);
  }

  // A decision has no row while its order rests, so a new portfolio would seem to do nothing.
  private waits({ traders: [brain], last_decision }: Portfolio) {
    return Object.entries(WAITS).map(([wait, words]) => {
      const sleeves = brain.sleeves.filter(({ waiting_for }) => waiting_for === wait);
      if (!sleeves.length || (last_decision && wait !== "order")) return nothing;
      return html`<div class="wait row ruled">
        ${disc({ word: words, icon: mdiTimerSand, tone: "accent" })}
        <p class="grow"><span class="strong">${words}:</span> ${sleeves.map(({ name }) => sentence(name)).join(", ")}</p>
      </div>`;
    });
  }

  private lastDecision(row: Row, model: string) {
    const look = rowLook(row);
    // The simulator never has outside feeds, so a warning there would stand for ever.
    const missing = this.running?.portfolio.money === "simulated" ? [] : row.missing_feeds;
    return html`<div class="last row ruled">
      ${disc(look)}
      <div class="grow">
        <p><span class="strong">${look.word}:</span> ${headline(row, this.format)}</p>
        ${row.reason ? html`<p class="reason soft">${row.reason}</p>` : nothing}
        ${missing.length ? html`<p class="small"><span class="toned warning">It had to do without: ${missing.map(feedName).join(", ")}</span></p>` : nothing}
        <p class="small">${dotted(this.format.when(row.time), sentence(row.sleeve), row.model ?? ruleWords(model))}</p>
      </div>
    </div>`;
  }

  private async turn(to: "on" | "off"): Promise<void> {
    this.busy = true;
    this.refusal = undefined;
    try {
      await perform(this.hass, `switch.turn_${to}`, { entity_id: this.haltEntity });
    } catch (error) {
      this.refusal = errorText(error);
    }
    this.busy = false;
  }

  static override styles = [
    MagpieCard.styles,
    css`
      .band { display: grid; gap: 16px; }
      .profit { font-size: 2.6em; line-height: 1.15; letter-spacing: -0.01em; }
      .stats { grid-template-columns: repeat(3, auto); }
      .stats div { white-space: nowrap; }
      .stats dd:not(.small) { font-size: 1.25em; }
      .halt { display: grid; gap: 8px; }
      .halt .button { min-height: 52px; font-size: 1.15em; }
      .halt svg.icon { width: 24px; height: 24px; }
      .outlined { border: 1px solid currentColor; }
      .alert p + * { display: block; margin-top: 4px; }
      .wait { gap: 12px; }
      .last { gap: 12px; align-items: flex-start; }
      .reason { display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 2; overflow: hidden; }
      @container (max-width: 400px) { .stats dd:not(.small) { font-size: 1.05em; } }
      @container (min-width: 800px) {
        .band { grid-template-columns: minmax(220px, 2fr) minmax(330px, 3fr) 220px; align-items: center; }
      }
    `,
  ];
}
