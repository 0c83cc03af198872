import { css, html, nothing } from "lit";
import { customElement } from "lit/decorators.js";
import type { Market, Outlook } from "../data/forecasts";
import type { Portfolio } from "../data/state";
import { coin } from "../format";
import { chip, dotted, swatch } from "../parts/bits";
import { expectation, PROBATION, source } from "../parts/explanations";
import { coinColour } from "../parts/palette";
import { coinPrice } from "../parts/universe";
import { type CardConfig, type Field, MagpieCard } from "./card";

interface MarketsConfig extends CardConfig {
  hide_empty?: boolean;
}

/** Each pair's price, and what the analysts expect of it. */
@customElement("magpie-markets-card")
export class MarketsCard extends MagpieCard<MarketsConfig> {
  static override fields: Field[] = [
    { name: "hide_empty", label: "Hide while nobody makes forecasts", selector: { boolean: {} } },
  ];

  protected override get unwanted(): boolean {
    return !!this.config.hide_empty && !followed(this.running?.portfolio);
  }

  protected heading(): string {
    return "Markets";
  }

  protected body(portfolio: Portfolio) {
    const { markets } = portfolio;
    return html`<div class="markets">${markets.map((market) => this.market(market, portfolio))}</div>
      <p class="small">
        ${
          followed(portfolio)
            ? "A forecast is an expected return, at a confidence. Trust starts at 1 and follows a source's graded forecasts."
            : "Forecasts appear here once a trader runs the analyst strategy."
        }
      </p>`;
  }

  private market(market: Market, portfolio: Portfolio) {
    return html`<section class="stack tight" aria-label=${coin(market.pair)}>
      <div class="row">
        ${swatch(coinColour(portfolio, market.pair))}
        <h3>${coin(market.pair)}</h3>
        <span class="number">${coinPrice(market, this.format)}</span>
      </div>
      ${market.analysts.map((outlook) => this.outlook(outlook))}
    </section>`;
  }

  private outlook(outlook: Outlook) {
    const { format } = this;
    const record = ({ trust, hits, samples }: Outlook["sources"][number]) =>
      dotted(
        `trust ${format.number(trust, { maximumFractionDigits: 2 })}`,
        samples > 0 && `${format.number(hits)} of ${format.number(samples)} right`,
      );
    return html`<div class="outlook">
      <p class="row">
        <span class="grow">
          <span class="strong">${outlook.trader}</span>
          ${outlook.time ? html`<span class="small">${format.when(outlook.time)}</span>` : nothing}
          ${outlook.status === "probation" ? chip(PROBATION) : nothing}
        </span>
        <span class="strong">${expectation(outlook, format)}</span>
      </p>
      <ul>${outlook.sources.filter((part) => part.return_pct !== null || part.samples).map((part) => source(part, record(part), format))}</ul>
    </div>`;
  }

  static override styles = [
    MagpieCard.styles,
    css`
      .markets { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(280px, 100%), 1fr)); gap: 16px 32px; }
      .outlook { padding: 8px 12px; border-radius: 8px; background: var(--wash); }
      .outlook li { margin-top: 4px; }
      .outlook .strong .soft { font-weight: 400; }
    `,
  ];
}

function followed(portfolio?: Portfolio): boolean {
  return portfolio?.markets.some(({ analysts }) => analysts.length) ?? false;
}
