/** Which coins may be bought and why, and which feeds the deciders have to do without. */

import { html, nothing } from "lit";
import type { Coin, Feed, Portfolio } from "../data/state";
import { coin, type Format } from "../format";
import { feedName, type Look, sentence } from "../words";
import { chip, dotted } from "./bits";

const REASONS: Record<string, string> = {
  base: "Base pair",
  pinned: "Pinned",
  top: "Among the largest",
  sell_only: "Dropped, may only be sold",
  forced_sale: "Dropped, to be sold",
  probation: "On probation",
};
const FEED_TROUBLE: Partial<Record<Feed["status"], Look>> = {
  failing: { word: "Failing", tone: "warning" },
  dead: { word: "Dead", tone: "bad" },
  no_key: { word: "No key", tone: "neutral" },
};

export function universe({ universe: coins, ranking, feeds }: Portfolio, format: Format) {
  const troubled = feeds.filter(({ status }) => status in FEED_TROUBLE);
  return html`<section class="stack tight ruled">
      <h3>Universe</h3>
      <table>
        ${coins.map(
          (listed) => html`<tr>
            <td class="name">${coin(listed.pair)}</td>
            <td class="small">${whyListed(listed)}</td>
            <td class="number">${coinPrice(listed, format)}</td>
          </tr>`,
        )}
      </table>
      ${ranking?.error ? html`<p class="small toned warning">The ranking could not be refreshed: ${ranking.error}</p>` : nothing}
    </section>
    ${troubled.length ? html`<section class="stack tight ruled"><h3>Missing feeds</h3>${troubled.map((feed) => feedLine(feed, format))}</section>` : nothing}`;
}

function whyListed({ why, rank, traders }: Coin): string {
  return dotted(
    REASONS[why] ?? sentence(why),
    rank !== null && `no. ${rank}`,
    traders.length > 0 && `for ${traders.join(", ")}`,
  );
}

export function coinPrice({ price, stale }: Pick<Coin, "price" | "stale">, format: Format) {
  return html`${stale ? chip({ word: "Old", tone: "warning" }) : nothing} ${format.price(price)}`;
}

function feedLine({ name, status, failing_since, error }: Feed, format: Format) {
  const look = FEED_TROUBLE[status];
  return html`<p class="row" title=${error ?? nothing}>
    <span class="grow clip">${feedName(name)}</span>
    ${failing_since ? html`<span class="small number">since ${format.when(failing_since)}</span>` : nothing}
    ${look ? chip(look) : nothing}
  </p>`;
}
