import { Task } from "@lit/task";
import { mdiPlus, mdiPodium } from "@mdi/js";
import { css, html, nothing } from "lit";
import { customElement, state } from "lit/decorators.js";
import { errorText } from "../data/hass";
import type { Audition, Auditions, Edge } from "../data/skill";
import type { Portfolio, Trader } from "../data/state";
import { coin } from "../format";
import "../parts/audition-form";
import { GIVING_WAY, spent } from "../parts/backtest-result";
import { alert, disc, dotted, icon, loaded, refusalAlert } from "../parts/bits";
import { edgeTone, rangeBars, rangeStyles } from "../parts/range-bars";
import { VERDICTS } from "../parts/verdicts";
import { causeWords } from "../words";
import { type CardConfig, type Field, MagpieCard } from "./card";

interface SkillConfig extends CardConfig {
  until_auditioned?: boolean;
}

const POLL_MS = 1000;
// An audition may also be started by an action, or from another browser.
const IDLE_POLL_MS = 15_000;
const SOURCES = { live: "in the daily ranking", audition: "in its audition on past days" };
const ENDINGS = { done: "", cancelled: "Cancelled", stopped: "Stopped early" };

/** Whether a model ranks coins well enough to pay its fees: on past days, and live. */
@customElement("magpie-skill-card")
export class SkillCard extends MagpieCard<SkillConfig> {
  static override fields: Field[] = [
    {
      name: "until_auditioned",
      label: "Only offer the brain's audition, and hide after it",
      selector: { boolean: {} },
    },
  ];

  @state() private drafting = false;
  /** Whether an audition was started here, whose result must not vanish with the offer. */
  @state() private started = false;
  @state() private asking = false;
  @state() private refusal?: string;
  private poll?: number;

  private readonly auditions: Task<readonly [string | undefined], Auditions> = new Task(this, {
    args: () => [this.unwanted ? undefined : this.revision] as const,
    task: this.whenRunning(() => this.read<Auditions>("audition/runs")),
    onComplete: ({ running }) => this.readAgainIn(running.length ? POLL_MS : IDLE_POLL_MS),
    onError: () => this.readAgainIn(IDLE_POLL_MS),
  });

  override connectedCallback(): void {
    super.connectedCallback();
    if (this.hasUpdated) this.readAgainIn(0);
  }

  protected override get unwanted(): boolean {
    return !!this.config.until_auditioned && !this.started && !this.offering;
  }

  /** Where this browser remembers that the offer for the brain's model was declined. */
  private get declined(): string {
    const portfolio = this.running?.portfolio;
    return `magpie-no-audition ${portfolio?.config_entry_id} ${portfolio?.skill.model}`;
  }

  private get offering(): boolean {
    const skill = this.running?.portfolio.skill;
    const sat = !!skill?.audition?.asked;
    return this.admin && !!skill?.model && !sat && !localStorage.getItem(this.declined);
  }

  private get formOpen(): boolean {
    const idle = this.auditions.value?.running.length === 0;
    return idle && (this.drafting || (this.offering && !this.started));
  }

  protected heading(): string {
    return "Skill";
  }

  protected override tools() {
    if (!this.admin || this.formOpen || this.auditions.value?.running.length !== 0) return nothing;
    const draft = () => {
      this.drafting = true;
    };
    return html`<button class="button" @click=${draft}>${icon(mdiPlus)}Audition</button>`;
  }

  protected body(portfolio: Portfolio) {
    if (this.unwanted) return nothing;
    const top = html`${this.lead(portfolio)}
      ${this.formOpen ? this.form(portfolio) : nothing}
      ${refusalAlert(this.refusal)}
      ${loaded(this.auditions, (auditions) => this.progress(auditions, portfolio))}`;
    if (this.config.until_auditioned && !this.started) return top;
    const trades = VERDICTS[portfolio.traders[0].verdict];
    return html`${top}
      <div class="tests">
        <section class="ruled" aria-label="Audition">
          <h3>Audition, on past days</h3>
          ${this.results(portfolio.skill.auditions)}
        </section>
        <section class="ruled" aria-label="Live">${this.live(portfolio)}</section>
      </div>
      <p class="small">
        A model ranks up to twelve coins by tomorrow's return. The dot is what its top picks gained a
        day over the average coin, and the bar is how far that may still be off. This does not measure
        timing the whole market, holding for months, or sizing and exits.
      </p>
      <section class="ruled row verdict" aria-label="Trades">
        ${disc(trades)}
        <div class="grow"><p class="strong">The brain's trades: ${trades.title.toLowerCase()}</p><p class="small">${trades.meaning}</p></div>
      </section>`;
  }

  private lead({ skill, traders: [brain] }: Portfolio) {
    const newest = skill.auditions[0];
    const draw = (edge: Edge, sentence: string, note: string) =>
      html`<div class="row verdict">
        ${disc({ word: sentence, tone: edgeTone(edge), icon: mdiPodium })}
        <div class="grow"><p class="lead">${sentence}</p><p class="small">${note}</p></div>
      </div>`;
    if (skill.source) {
      const edge = (skill.source === "audition" && skill.audition) || brain.edge;
      return draw(edge, skill.sentence, `${skill.model}, ${SOURCES[skill.source]}`);
    }
    if (skill.model) {
      const note = `An audition on past days says in minutes whether ${skill.model} can pay its fees.`;
      return draw(brain.edge, skill.sentence, note);
    }
    return newest
      ? draw(newest, newest.sentence, `${newest.model}, ${SOURCES.audition}`)
      : draw(brain.edge, skill.sentence, "The brain asks no model. Any model can be auditioned.");
  }

  private form({ skill: { provider, model } }: Portfolio) {
    const closed = () => {
      if (this.offering) localStorage.setItem(this.declined, "1");
      this.drafting = false;
      this.requestUpdate();
    };
    const started = () => {
      this.started = true;
      this.drafting = false;
      this.auditions.run();
    };
    const usual = provider && model ? [{ provider, model }] : [];
    return html`<magpie-audition-form .format=${this.format} .read=${this.read} .usual=${usual} @closed=${closed} @started=${started}></magpie-audition-form>`;
  }

  private progress({ running, giving_way }: Auditions, { skill }: Portfolio) {
    if (!running.length) {
      const latest = skill.auditions[0];
      if (latest?.status !== "stopped") return nothing;
      const body = html`<p>${latest.message}</p>`;
      return alert("warning", `The audition of ${latest.model} stopped early`, body);
    }
    const { format } = this;
    return html`<div class="row">
      <div class="grow stack tight">
        ${running.map(
          ({ model, asked, questions, progress, waiting, spending }) => html`<div>
            <p class="row"><span class="grow clip strong">Auditioning ${model}</span>${format.number(asked)} of at most ${format.number(questions)}</p>
            <progress aria-label="Progress of ${model}" value=${progress}></progress>
            <p class="small">${dotted(spent(spending, format), giving_way && GIVING_WAY, waiting && `Waiting out a rate limit: ${waiting}`)}</p>
          </div>`,
        )}
      </div>
      ${this.admin ? html`<button class="button" @click=${() => this.command("audition/cancel")}>Cancel</button>` : nothing}
    </div>`;
  }

  private results(results: Audition[]) {
    if (!results.length) return html`<p class="soft">No model has been auditioned yet.</p>`;
    const { format } = this;
    const entries = results.map((result) => ({
      name: result.model,
      edge: result,
      controls: result.controls,
      note: dotted(
        result.provider,
        result.strategy,
        format.date(result.time),
        ENDINGS[result.status],
        (result.status === "stopped" || result.answered < result.asked) && result.message,
      ),
    }));
    return rangeBars(entries, "question", format);
  }

  private live({ traders }: Portfolio) {
    const tested = traders.filter(({ edge, retired }) => edge.status !== "no_model" && !retired);
    const idle = tested.some(({ edge }) => ["waiting", "failed"].includes(edge.status));
    const rank = async () => {
      this.asking = true;
      await this.command("rank");
      this.asking = false;
    };
    const entries = tested.map((trader) => ({
      name: trader.role === "brain" ? trader.model : trader.name,
      edge: trader.edge,
      controls: trader.edge.controls,
      note: this.latestRanking(trader),
    }));
    return html`<div class="row">
        <h3 class="grow">Live, once a day</h3>
        ${idle && this.admin ? html`<button class="button" ?disabled=${this.asking} @click=${rank}>${this.asking ? "Asking…" : "Rank now"}</button>` : nothing}
      </div>
      ${entries.length ? rangeBars(entries, "day", this.format) : html`<p class="soft">No trader has a model.</p>`}`;
  }

  private latestRanking({ edge }: Trader) {
    const { format } = this;
    const next = edge.next_time && `Next from ${format.when(edge.next_time)}`;
    const unscored = edge.unscored > 0 && `${format.count(edge.unscored, "day")} had no prices`;
    const time = edge.time ? format.when(edge.time) : "";
    switch (edge.status) {
      case "off":
        return "The daily ranking is switched off";
      case "paused":
        return "Paused while it cannot trade";
      case "failed":
        return html`<span class="toned bad">Failed ${time}: ${causeWords(edge.cause ?? "")}.</span> ${dotted(edge.message, next)}`;
      case "answered":
        return dotted(
          `Ranked ${time}, best first: ${edge.ranking.map(coin).join(", ")}`,
          edge.reason && `“${edge.reason}”`,
          unscored,
        );
      default:
        return next;
    }
  }

  private async command(name: string): Promise<void> {
    this.refusal = await this.read(name).then(() => undefined, errorText);
    this.auditions.run();
  }

  private readAgainIn(delay: number): void {
    clearTimeout(this.poll);
    this.poll = window.setTimeout(
      () => this.isConnected && !this.unwanted && this.auditions.run(),
      delay,
    );
  }

  static override styles = [
    MagpieCard.styles,
    rangeStyles,
    css`
      header .button { min-height: 32px; padding: 0 12px; gap: 4px; }
      section .button { min-height: 32px; margin: -8px -8px -8px 0; padding: 0 12px; }
      .verdict { gap: 12px; }
      .lead { font-size: 1.4em; font-weight: 500; line-height: 1.25; }
      .tests { display: grid; gap: 16px 32px; grid-template-columns: repeat(auto-fit, minmax(min(100%, 380px), 1fr)); }
      magpie-audition-form { max-width: 640px; }
    `,
  ];
}
