import { mdiSafe, mdiShieldCheckOutline, mdiTimerSand } from "@mdi/js";
import { css, html, nothing } from "lit";
import { customElement } from "lit/decorators.js";
import type { Holding, Portfolio, Sleeve, Stop, Trader } from "../data/state";
import { coin, trend } from "../format";
import { chip, dotted, icon, swatch } from "../parts/bits";
import { coinColour, NEUTRAL } from "../parts/palette";
import { universe } from "../parts/universe";
import { causeWords, outcomeLook, sentence, WAITS } from "../words";
import { MagpieCard } from "./card";
import { TraderCard, traderChoice } from "./trader-card";

/** Where a trader's money is. */
@customElement("magpie-sleeves-card")
export class SleevesCard extends TraderCard {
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
      ${sleeve.holdings.map((holding) => this.holding(holding, stops, portfolio))}
      ${unused ? nothing : html`<div class="line">${swatch(NEUTRAL)}<span>Cash</span><span class="number">${format.money(sleeve.cash)}</span></div>`}
    </section>`;
  }

  private state({ waiting_for, outcome }: Sleeve) {
    if (waiting_for) return chip({ word: WAITS[waiting_for], icon: mdiTimerSand, tone: "accent" });
    return outcome ? chip(outcomeLook(outcome)) : nothing;
  }

  private holding(holding: Holding, stops: Stop[], portfolio: Portfolio) {
    const { format } = this;
    const { pair, volume, cost, value, gain, since, reason } = holding;
    const percent = gain === null || !Number(cost) ? null : (100 * Number(gain)) / Number(cost);
    const stale = portfolio.universe.some((listed) => listed.pair === pair && listed.stale);
    return html`<div class="line" title=${dotted(`Held since ${format.date(since)}`, reason)}>
      ${swatch(coinColour(portfolio, pair))}
      <span class="row wrap">${coin(pair)}${stale ? chip({ word: "Old price", tone: "warning" }) : nothing}</span>
      <span class="number">${format.money(value)}</span>
      <span class="under small clip">${format.volume(volume)}</span>
      <span class="number small"><span class=${trend(gain)}>${gain === null ? "No price" : `${format.gain(gain)} (${format.change(percent, 1)})`}</span></span>
      ${stops
        .filter((stop) => stop.pair === pair)
        .map(
          (stop) =>
            html`<span class="stop row small">${icon(mdiShieldCheckOutline)}Stop at ${format.price(stop.level)}${stop.confirmed ? nothing : chip({ word: "Not confirmed", tone: "warning" })}</span>`,
        )}
    </div>`;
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
      .under { grid-column: 2; }
      .stop { grid-column: 2 / -1; gap: 4px; }
    `,
  ];
}
