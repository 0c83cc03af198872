import { mdiCartOff, mdiCartOutline, mdiSafe, mdiShieldCheckOutline, mdiTimerSand } from "@mdi/js";
import { css, html, nothing } from "lit";
import { customElement, state } from "lit/decorators.js";
import { errorText, perform } from "../data/hass";
import type { Holding, Portfolio, Sleeve, Stop, Trader } from "../data/state";
import { coin, trend } from "../format";
import { chip, dotted, icon, refusalAlert, select, swatch } from "../parts/bits";
import { coinColour, NEUTRAL } from "../parts/palette";
import { universe } from "../parts/universe";
import { causeWords, outcomeLook, sentence, WAITS } from "../words";
import { MagpieCard } from "./card";
import { TraderCard, traderChoice } from "./trader-card";

const UNPAUSE = "unpause";
const FRACTIONS: [string, string][] = [
  ["1", "All"],
  ["0.5", "Half"],
  ["0.25", "A quarter"],
];

/** Where a trader's money is, with the pause and the sale of one holding. */
@customElement("magpie-sleeves-card")
export class SleevesCard extends TraderCard {
  /** What awaits its confirmation: UNPAUSE, or a holding's key. */
  @state() private asking?: string;
  @state() private fraction = "1";
  @state() private busy = false;
  @state() private refusal?: string;

  protected heading(): string {
    return "Sleeves";
  }

  protected override tools(portfolio: Portfolio) {
    return this.traderSelect(
      portfolio,
      portfolio.traders.filter(({ retired }) => !retired).map(traderChoice),
    );
  }

  protected body(portfolio: Portfolio) {
    const trader = this.trader(portfolio);
    if (!trader) return this.unknownTrader();
    if (trader.retired)
      return html`<p class="soft">${trader.name} has retired and holds nothing.</p>`;
    return html`${this.allocation(trader, portfolio)}
    ${this.pause(portfolio)}
    ${trader.sleeves.map((sleeve) => this.sleeve(sleeve, trader, portfolio))}
    ${universe(portfolio, this.format)}`;
  }

  private allocation({ equity, cash, sleeves }: Trader, portfolio: Portfolio) {
    if (equity === null)
      return html`<p class="toned warning">A coin has no price, so the allocation is unknown.</p>`;
    const values = new Map<string, number>();
    for (const { pair, value } of sleeves.flatMap((sleeve) => sleeve.holdings)) {
      values.set(pair, (values.get(pair) ?? 0) + Number(value));
    }
    const parts = [
      ...[...values]
        .sort(([, a], [, b]) => b - a)
        .map(([pair, value]) => ({
          name: coin(pair),
          value,
          colour: coinColour(portfolio, pair),
        })),
      { name: "Cash", value: Number(cash), colour: NEUTRAL },
    ].map((part) => ({ ...part, share: part.value / (Number(equity) || 1) }));
    return html`<div class="stack tight">
      <div class="allocation" aria-hidden="true">
        ${parts.filter(({ share }) => share > 0.002).map(({ share, colour }) => html`<span style="flex: ${share}; background: ${colour}"></span>`)}
      </div>
      <ul class="key row wrap" aria-label="Allocation">
        ${parts.map(({ name, share, colour }) => html`<li class="row">${swatch(colour)}${name} <span class="soft">${this.format.share(share)}</span></li>`)}
      </ul>
    </div>`;
  }

  private sleeve(sleeve: Sleeve, trader: Trader, portfolio: Portfolio) {
    const { format } = this;
    const stops = portfolio.stops.filter(
      (stop) => stop.trader_id === trader.id && stop.sleeve === sleeve.name,
    );
    const terms = dotted(
      !sleeve.vault &&
        trader.sleeves.some(({ vault }) => vault) &&
        `Mark ${format.money(sleeve.mark)}`,
      Number(sleeve.skimmed) > 0 && `Skimmed ${format.money(sleeve.skimmed)}`,
      sleeve.next_slot && !portfolio.halted && `Next ${format.when(sleeve.next_slot)}`,
    );
    const unused = sleeve.vault && Number(sleeve.equity ?? 1) === 0;
    return html`<section class="sleeve stack tight ruled">
      <div>
        <div class="row">
          <h3 class="clip" title=${sleeve.mandate}>${sentence(sleeve.name)}</h3>
          ${sleeve.vault ? html`<span class="row soft">${icon(mdiSafe)}</span>` : nothing}
          ${unused ? nothing : this.state(sleeve)}
          <span class="grow"></span>
          <span class="number strong">${format.money(sleeve.equity)}</span>
        </div>
        <p class="small">${unused ? "Fills up with profit skimmed from the other sleeves." : terms}</p>
        ${sleeve.cause && !unused && !sleeve.waiting_for ? html`<p class="small">${causeWords(sleeve.cause)}</p>` : nothing}
      </div>
      ${sleeve.holdings.map((holding) => this.holding(holding, stops, portfolio, this.admin && trader === portfolio.traders[0] ? sleeve.name : undefined))}
      ${unused ? nothing : html`<div class="line">${swatch(NEUTRAL)}<span>Cash</span><span class="number">${format.money(sleeve.cash)}</span></div>`}
    </section>`;
  }

  private state({ waiting_for, outcome }: Sleeve) {
    if (waiting_for) return chip({ word: WAITS[waiting_for], icon: mdiTimerSand, tone: "accent" });
    return outcome ? chip(outcomeLook(outcome)) : nothing;
  }

  /** With `sellFrom`, the name of its sleeve, it can be sold. */
  private holding(holding: Holding, stops: Stop[], portfolio: Portfolio, sellFrom?: string) {
    const key = `${sellFrom} ${holding.pair}`;
    const { format } = this;
    const { pair, volume, cost, value, gain, since, reason } = holding;
    const percent = gain === null || !Number(cost) ? null : (100 * Number(gain)) / Number(cost);
    const stale = portfolio.universe.some((listed) => listed.pair === pair && listed.stale);
    return html`<div class="line" title=${dotted(`Held since ${format.date(since)}`, reason)}>
      ${swatch(coinColour(portfolio, pair))}
      <span class="row wrap">${coin(pair)}${stale ? chip({ word: "Old price", tone: "warning" }) : nothing}
        ${sellFrom && !portfolio.halted ? html`<button class="button sell" aria-label="Sell ${coin(pair)} in ${sellFrom}" aria-expanded=${this.asking === key} ?disabled=${this.busy} @click=${() => this.ask(key)}>Sell</button>` : nothing}</span>
      <span class="number">${format.money(value)}</span>
      <span class="under small clip">${format.volume(volume)}</span>
      <span class="number small"><span class=${trend(gain)}>${gain === null ? "No price" : `${format.gain(gain)} (${format.change(percent, 1)})`}</span></span>
      ${stops
        .filter((stop) => stop.pair === pair)
        .map(
          (stop) =>
            html`<span class="stop row small">${icon(mdiShieldCheckOutline)}Stop at ${format.price(stop.level)}${stop.confirmed ? nothing : chip({ word: "Not confirmed", tone: "warning" })}</span>`,
        )}
    </div>
    ${sellFrom && this.asking === key ? this.sale(holding, sellFrom, portfolio) : nothing}`;
  }

  private sale({ pair, value }: Holding, sleeve: string, { money, config_entry_id }: Portfolio) {
    const fraction = Number(this.fraction);
    const worth =
      value === null ? "" : `, worth about ${this.format.money(String(Number(value) * fraction))}`;
    const sell = () => this.call("magpie.sell", { config_entry_id, pair, sleeve, fraction });
    const choose = (chosen: string) => {
      this.fraction = chosen;
    };
    return html`<div class="confirm stack tight" role="group" aria-label="Confirm the sale">
      <p>Sell ${coin(pair)} at market${worth} before fees?</p>
      <div class="row wrap">
        ${select("How much", this.fraction, FRACTIONS, choose)}
        <button class="button filled bad" ?disabled=${this.busy} @click=${sell}>${money === "live" ? "Yes, sell real coins" : "Yes, sell"}</button>
        <button class="button" ?disabled=${this.busy} @click=${() => this.ask()}>Keep</button>
      </div>
      ${refusalAlert(this.refusal)}
    </div>`;
  }

  // Unpausing asks first, or a double tap on Pause would undo itself.
  private pause({ paused }: Portfolio) {
    const entity_id = this.running?.pause_entity_id;
    const turn = (to: string) => () => this.call(`switch.turn_${to}`, { entity_id });
    const asking = paused && this.asking === UNPAUSE;
    const unpause = html`<button class="button" aria-expanded=${asking} @click=${() => this.ask(UNPAUSE)}>${asking ? "Stay paused" : html`${icon(mdiCartOutline)}Unpause`}</button>`;
    const pause = html`<button class="button" ?disabled=${this.busy} @click=${turn("on")}>${icon(mdiCartOff)}Pause buying</button>`;
    const refused = this.refusal && (!this.asking || asking);
    return html`<div class="pause row wrap">
        ${paused ? html`${chip({ word: "Buying is paused", icon: mdiCartOff, tone: "warning" })}<span class="grow"></span>` : nothing}
        ${entity_id && !paused ? pause : nothing}
        ${entity_id && paused && this.admin ? unpause : nothing}
      </div>
      ${asking ? html`<button class="button filled accent" ?disabled=${this.busy} @click=${turn("off")}>Yes, allow buying</button>` : nothing}
      ${refused ? refusalAlert(this.refusal) : nothing}`;
  }

  /** Open a confirmation, or close the one that is open. */
  private ask(what?: string): void {
    this.asking = what === this.asking ? undefined : what;
    this.fraction = "1";
    this.refusal = undefined;
  }

  private async call(action: string, data: object): Promise<void> {
    this.busy = true;
    this.refusal = undefined;
    try {
      await perform(this.hass, action, data);
      this.asking = undefined;
    } catch (error) {
      this.refusal = errorText(error);
    }
    this.busy = false;
  }

  static override styles = [
    MagpieCard.styles,
    css`
      .allocation { display: flex; gap: 2px; height: 12px; overflow: hidden; border-radius: 6px; }
      .key { gap: 0 16px; }
      .key li { gap: 6px; }
      .sleeve { margin-top: -4px; padding-top: 12px; }
      .sleeve svg.icon:not(.chip *) { width: 16px; height: 16px; }
      .line { display: grid; grid-template-columns: 10px minmax(0, 1fr) auto; gap: 0 8px; align-items: center; line-height: 1.35; }
      .pause { justify-content: flex-end; margin: -8px 0; }
      .sell { min-height: 32px; margin: -6px 0; padding: 0 12px; font-size: 0.9em; }
      .confirm { padding: 12px; border: 1px solid var(--line); border-radius: 12px; }
      .confirm .select { flex: 0 0 104px; }
      .confirm .button { padding: 0 12px; }
      .under { grid-column: 2; }
      .stop { grid-column: 2 / -1; gap: 4px; }
    `,
  ];
}
