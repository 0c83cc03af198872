import { css, html, nothing } from "lit";
import { customElement, state } from "lit/decorators.js";
import { errorText, responseOf } from "../data/hass";
import type { Portfolio } from "../data/state";
import { alert, chip } from "../parts/bits";
import { feedName, type Look } from "../words";
import { MagpieCard } from "./card";

const LOOKS = {
  ok: { word: "Works", tone: "good" },
  warning: { word: "Look at this", tone: "warning" },
  failed: { word: "Failed", tone: "bad" },
  skipped: { word: "Not tried", tone: "warning" },
  unused: { word: "Not in use", tone: "neutral" },
} satisfies Record<string, Look>;
const KINDS = { prices: "Prices", account: "Account", model: "Models", feed: "Feeds" };

interface Check {
  kind: keyof typeof KINDS;
  name: string;
  status: keyof typeof LOOKS;
  detail: string;
  advice: string;
}

interface Report {
  time: string;
  ok: boolean;
  checks: Check[];
}

/** Tries the venue, each model and each feed, and says what to do about those that fail. */
@customElement("magpie-connections-card")
export class ConnectionsCard extends MagpieCard {
  @state() private busy = false;
  @state() private outcome?: { portfolio: string; report?: Report; refusal?: string };

  protected override get unwanted(): boolean {
    return !this.admin;
  }

  protected heading(): string {
    return "Connections";
  }

  protected override tools({ config_entry_id }: Portfolio) {
    const check = () => this.check(config_entry_id);
    return html`<button class="button" ?disabled=${this.busy || !this.admin} @click=${check}>Check connections</button>`;
  }

  protected body({ config_entry_id }: Portfolio) {
    if (this.busy) {
      return html`<div role="status">
        <p class="small">Checking. A decision that is under way goes first.</p>
        <progress></progress>
      </div>`;
    }
    const outcome = this.outcome?.portfolio === config_entry_id ? this.outcome : undefined;
    if (outcome?.refusal) return alert("bad", "The check could not be made", outcome.refusal);
    if (outcome?.report) return this.report(outcome.report);
    return html`<p class="small">
      Tries the venue, each model and each feed. It places no order. Each model gets one small call, which counts against the budget.
    </p>`;
  }

  private report({ time, ok, checks }: Report) {
    const when = html`<p class="small">Checked: ${this.format.when(time)}</p>`;
    const todo = checks.filter(({ status }) => status !== "ok" && status !== "unused").length;
    const title = `${todo} of ${checks.length} checks ${todo === 1 ? "needs" : "need"} attention`;
    const groups = Object.entries(KINDS).map(([kind, heading]) => {
      const own = checks.filter((check) => check.kind === kind);
      return own.length
        ? html`<section><h3>${heading}</h3><ul>${own.map(line)}</ul></section>`
        : nothing;
    });
    return html`${todo ? alert(ok ? "warning" : "bad", title, when) : alert("good", "Everything in use works", when)}
      <div class="groups">${groups}</div>`;
  }

  private async check(portfolio: string): Promise<void> {
    this.busy = true;
    try {
      const data = { config_entry_id: portfolio };
      const report = await responseOf<Report>(this.hass, "magpie.check_connections", data);
      this.outcome = { portfolio, report };
    } catch (error) {
      this.outcome = { portfolio, refusal: errorText(error) };
    }
    this.busy = false;
  }

  static override styles = [
    MagpieCard.styles,
    css`
      .groups { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(280px, 100%), 1fr)); gap: 16px 32px; }
      li { padding: 8px 0; border-top: 1px solid var(--line); }
      h3 { margin-bottom: 4px; }
    `,
  ];
}

function line({ kind, name, status, detail, advice }: Check) {
  return html`<li>
    <p class="row"><span class="grow strong">${kind === "feed" ? feedName(name) : name}</span>${chip(LOOKS[status])}</p>
    <p class="small">${detail}</p>
    ${advice ? html`<p>${advice}</p>` : nothing}
  </li>`;
}
