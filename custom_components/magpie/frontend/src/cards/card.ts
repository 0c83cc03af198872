/** What every card does: follow a portfolio, and say so when there is none to show. */

import { initialState } from "@lit/task";
import { mdiBird, mdiPowerSleep, mdiTimerSand } from "@mdi/js";
import { type CSSResultGroup, css, html, LitElement, nothing, type PropertyValues } from "lit";
import { property, state } from "lit/decorators.js";
import { type Hass, navigate, type Read } from "../data/hass";
import type { Portfolio, Running, Update } from "../data/state";
import { follow } from "../data/subscription";
import { Format } from "../format";
import { alert, empty, loading } from "../parts/bits";
import { shared } from "../styles";

export interface CardConfig {
  config_entry_id?: string;
  title?: string;
}

export interface Field {
  name: string;
  label: string;
  helper?: string;
  selector: object;
}

export const INTEGRATION_PAGE = "/config/integrations/integration/magpie";
export const PORTFOLIO_FIELD: Field = {
  name: "config_entry_id",
  label: "Portfolio",
  helper: "Leave it empty for your first portfolio.",
  selector: { config_entry: { integration: "magpie" } },
};

const MONEY = {
  simulated: "A simulation, with pretend money",
  paper: "Real prices and pretend money",
  live: "Real money",
};
const TICK_MS = 30_000;
// `hass` is replaced whenever any entity in the house changes. Only these parts matter here.
const WATCHED = ["connected", "config", "locale", "themes", "user"] as const;

export abstract class MagpieCard<Config extends CardConfig = CardConfig> extends LitElement {
  /** The editor's fields, beyond the portfolio and the title. */
  static fields: Field[] = [];

  @property({
    attribute: false,
    hasChanged: (now: Hass, old?: Hass) => WATCHED.some((key) => now[key] !== old?.[key]),
  })
  hass!: Hass;
  /** Set by Home Assistant while a dashboard is edited. */
  @property({ attribute: false }) preview = false;
  /** Has Home Assistant keep a hidden card attached, so that it hears when it is wanted again. */
  readonly connectedWhileHidden = true;
  @state() protected config = {} as Config;
  @state() private latest?: Update;
  protected format!: Format;
  private unfollow?: () => void;
  private ticker?: number;

  protected abstract heading(portfolio?: Portfolio): string;
  protected abstract body(portfolio: Portfolio): unknown;

  static getConfigForm() {
    const title = { name: "title", label: "Title", selector: { text: {} } };
    return {
      // biome-ignore lint/complexity/noThisInStatic: each card has its own fields
      schema: [PORTFOLIO_FIELD, title, ...this.fields],
      computeLabel: (field: Field) => field.label,
      computeHelper: (field: Field) => field.helper,
    };
  }

  static getStubConfig(): CardConfig {
    return {};
  }

  setConfig(config: Config): void {
    if (config.config_entry_id !== this.config.config_entry_id) {
      this.stopFollowing();
      this.latest = undefined;
    }
    this.config = config;
  }

  getCardSize(): number {
    return 8;
  }

  getGridOptions() {
    return { columns: "full", rows: "auto", min_columns: 9 };
  }

  override connectedCallback(): void {
    super.connectedCallback();
    this.ticker = window.setInterval(() => this.requestUpdate(), TICK_MS);
    this.requestUpdate();
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    clearInterval(this.ticker);
    this.stopFollowing();
  }

  protected get running(): Running | undefined {
    return this.latest?.status === "running" ? this.latest : undefined;
  }

  protected get haltEntity(): string | undefined {
    const update = this.latest;
    return (update && "halt_entity_id" in update && update.halt_entity_id) || undefined;
  }

  /** Whether it has nothing to say, and hides. */
  protected get unwanted(): boolean {
    return false;
  }

  protected get admin(): boolean {
    return this.hass.user?.is_admin ?? false;
  }

  /** Changes whenever there may be something new to read. */
  protected get revision(): string | undefined {
    const running = this.hass.connected ? this.running : undefined;
    return running && `${running.portfolio.config_entry_id} ${running.revision}`;
  }

  /** Make a task's function, which waits while there is no portfolio to ask. */
  protected whenRunning<T>(job: (portfolio: Portfolio) => Promise<T>) {
    return () => (this.revision && this.running ? job(this.running.portfolio) : initialState);
  }

  protected readonly read: Read = (command, fields) => {
    const config_entry_id = this.running?.portfolio.config_entry_id;
    return this.hass.callWS({ type: `magpie/${command}`, config_entry_id, ...fields });
  };

  /** Every card has one, since any of them may stand alone on a dashboard or in a screenshot. */
  protected badge(money: Portfolio["money"]) {
    return html`<span class="chip money ${money}" title=${MONEY[money]}>${money.toUpperCase()}</span>`;
  }

  /** What stands at the right of the title. */
  protected tools(_portfolio: Portfolio): unknown {
    return nothing;
  }

  protected override shouldUpdate(): boolean {
    return this.hass !== undefined;
  }

  protected override willUpdate(changed: PropertyValues): void {
    if (this.isConnected) {
      this.unfollow ??= follow(
        this.hass.connection,
        this.config.config_entry_id || undefined,
        (update) => {
          this.latest = update;
        },
      );
    }
    if (changed.has("hass") || changed.has("latest")) {
      this.format = new Format(this.hass, this.running?.portfolio.currency ?? "");
    }
  }

  protected override updated(): void {
    const hidden = this.unwanted && !this.preview;
    if (hidden === this.hidden) return;
    this.hidden = hidden;
    this.dispatchEvent(new Event("card-visibility-changed", { bubbles: true, composed: true }));
  }

  protected override render() {
    const portfolio = this.running?.portfolio;
    return html`<ha-card>
      <div class="content stack">
        <header class="row wrap">
          <h2>${this.config.title || this.heading(portfolio)}</h2>
          ${portfolio ? this.badge(portfolio.money) : nothing}
          
          ${portfolio ? this.tools(portfolio) : nothing}
        </header>
        ${this.hass.connected ? nothing : alert("warning", "Not connected. This may be out of date.")}
        ${portfolio ? this.body(portfolio) : this.absence()}
      </div>
    </ha-card>`;
  }

  /** What stands in place of the body while no portfolio is running. */
  protected absence(): unknown {
    const update = this.latest;
    const link = (text: string) =>
      this.admin ? html`<a href=${INTEGRATION_PAGE} @click=${navigate}>${text}</a>` : nothing;
    switch (update?.status) {
      case "none":
        if (this.hass.config.state !== "RUNNING") {
          return empty(mdiTimerSand, "Home Assistant is starting.");
        }
        return empty(mdiBird, html`No portfolio is running yet. ${link("Set one up")}`);
      case "removed":
        return empty(mdiBird, "This card's portfolio was removed. Choose another in its editor.");
      case "disabled":
        return empty(
          mdiPowerSleep,
          html`${update.name} is disabled and is not trading. ${link("Enable it")}`,
        );
      case "starting":
        return empty(mdiTimerSand, `${update.name} is starting.`);
      case "failed": {
        const body = html`<p>${update.reason}</p>${link("Open the integration")}`;
        return alert("bad", `${update.name ?? "Magpie"} is not running`, body);
      }
      default:
        return loading();
    }
  }

  private stopFollowing(): void {
    this.unfollow?.();
    this.unfollow = undefined;
  }

  static override styles: CSSResultGroup = [
    shared,
    css`
      ha-card { height: 100%; container-type: inline-size; overflow-wrap: anywhere; }
      .content { padding: 16px; }
      header { min-height: 32px; }
      header > :nth-child(3) { margin-inline-start: auto; }
      h2 { font-size: 1.25em; font-weight: 500; }
      header .select { flex: 1 1 88px; max-width: max-content; }
      header select { height: 32px; border-color: transparent; border-radius: 16px; background: color-mix(in srgb, var(--ink) 5%, var(--paper)); font-size: 0.93em; }
      .money { border-radius: 4px; font-size: 11px; font-weight: 700; letter-spacing: 0.06em; }
      .money.simulated { --tone: var(--purple-color); }
      .money.paper { --tone: var(--primary-color); }
      .money.live { background: var(--error-color); color: white; }
    `,
  ];
}
