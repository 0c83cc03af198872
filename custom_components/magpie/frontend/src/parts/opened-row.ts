/** The story of one diary row: what was seen, said, allowed and filled. */

import { Task } from "@lit/task";
import { css, html, LitElement, nothing } from "lit";
import { customElement, property } from "lit/decorators.js";
import type { Attempt, OpenedRow, Row } from "../data/diary";
import type { Read } from "../data/hass";
import { coin, type Format } from "../format";
import { shared } from "../styles";
import { causeWords, feedName, originWords, sentence } from "../words";
import { dotted, loaded } from "./bits";
import { blend, council, explanationStyles } from "./explanations";

@customElement("magpie-opened-row")
export class OpenedRowView extends LitElement {
  @property({ attribute: false }) row!: Row;
  @property({ attribute: false }) format!: Format;
  @property({ attribute: false }) read!: Read;

  private readonly whole = new Task(this, {
    args: () => [this.row.id, this.row.outcome, this.row.count] as const,
    task: async ([row_id]) => (await this.read<{ row: OpenedRow }>("row", { row_id })).row,
  });

  protected override render() {
    return loaded(this.whole, (row) => {
      const steps = {
        Saw: this.saw(row),
        Said: this.said(row),
        Allowed: this.allowed(row),
        Filled: this.filled(row),
        Why: this.why(row),
      };
      return html`<dl>
        ${Object.entries(steps).map(([name, parts]) => {
          const shown = parts
            .filter(Boolean)
            .map((part) => (typeof part === "string" ? html`<p class="prose">${part}</p>` : part));
          return shown.length ? html`<dt class="soft">${name}</dt><dd>${shown}</dd>` : nothing;
        })}
      </dl>`;
    });
  }

  private saw({ pair, price, missing_feeds, model, attempts }: OpenedRow) {
    return [
      pair && price && `${coin(pair)} at ${this.format.price(price)}`,
      missing_feeds.length > 0 &&
        html`<p class="soft">It had to do without: ${missing_feeds.map(feedName).join(", ")}</p>`,
      group("prompts", attempts, ({ system, user, model }, number) =>
        folded(dotted(`Prompt${number}`, number && model), `${system}\n\n${user}`),
      ),
      model &&
        !attempts &&
        html`<p class="small">Prompts and raw replies are for administrators.</p>`,
    ];
  }

  private said(row: OpenedRow) {
    const { format } = this;
    const wish = row.action && row.pair && `${sentence(row.action)} ${coin(row.pair)}`;
    const size = row.asked && Number(row.asked) ? ` for ${format.money(row.asked)}` : "";
    const call = dotted(
      row.action && row.origin !== "decision" && originWords(row.origin),
      wish ? wish + size : row.outcome === "held" && "Hold",
      row.confidence !== null && `${format.share(row.confidence)} confident`,
      row.model,
    );
    const failed = row.outcome === "failed" && !row.action;
    return [
      failed ? row.model && `No usable answer from ${row.model}` : call,
      row.reason && html`<blockquote class="prose">${row.reason}</blockquote>`,
      row.detail?.blend && blend(row.detail.blend, row.pair, format),
      row.detail?.council && council(row.detail.council, format),
      ...(row.detail?.other_votes ?? []).map(
        (other) =>
          html`<details><summary>The vote on ${coin(other.pair)}</summary>${council(other, format)}</details>`,
      ),
      group("raw replies", row.attempts, (attempt, number) => this.reply(attempt, number)),
    ];
  }

  private reply(attempt: Attempt, number: string) {
    const { format } = this;
    const { input_tokens: read, output_tokens: written, cost_usd: cost } = attempt;
    const facts = dotted(
      `${attempt.model} at ${attempt.provider}`,
      `${format.number(attempt.seconds, { maximumFractionDigits: 1 })} s`,
      read !== null && `${format.number(read)} tokens in, ${format.number(written)} out`,
      cost === null
        ? "cost unknown"
        : `${attempt.cost_estimated ? "about " : ""}${format.dollars(cost)}`,
    );
    const title = dotted(`Raw reply${number}`, attempt.cause && causeWords(attempt.cause));
    return folded(title, attempt.reply || "(empty)", facts);
  }

  private allowed({ action, asked, allowed }: OpenedRow) {
    if (!action || (asked === null && allowed === null)) return [];
    if (!Number(allowed)) return ["Nothing"];
    const [given, wanted] = [this.format.money(allowed), this.format.money(asked)];
    return [
      given === wanted || asked === null ? `All ${given}` : `${given} of the ${wanted} asked`,
    ];
  }

  private filled({ fill, pair, allowed, outcome, cause }: OpenedRow) {
    const { format } = this;
    if (fill && pair) {
      const settled = `${format.volume(fill.volume)} ${coin(pair)} at ${format.price(fill.price)}`;
      return [dotted(settled, format.money(fill.cost), `fee ${format.money(fill.fee)}`)];
    }
    if (cause === "order_unknown") return ["Not known yet"];
    if (outcome === "observed") return ["Nothing: this strategy only observes"];
    return Number(allowed) ? ["Nothing"] : [];
  }

  private why({ cause, message, since, slot, count, tries, retry_at }: OpenedRow) {
    const { format } = this;
    return [
      cause && causeWords(cause),
      message && html`<p class="prose soft">${message}</p>`,
      count > 1 &&
        since &&
        slot &&
        `${format.count(count, "slot")}, from ${format.dateTime(since)} to ${format.dateTime(slot)}`,
      dotted(
        tries > 1 && `Try ${tries} at this slot`,
        retry_at && `Next try set for ${format.when(retry_at)}`,
      ),
    ];
  }

  static override styles = [
    shared,
    explanationStyles,
    css`
      dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: 8px 16px; }
      dd { display: grid; grid-template-columns: minmax(0, 1fr); gap: 4px; }
      blockquote { margin: 0; padding-inline-start: 8px; border-inline-start: 2px solid var(--line); }
      details details { margin-inline-start: 16px; }
      dd > .stack { margin-block: 4px; }
      summary { padding: 0; color: var(--primary-color); }
      pre {
        max-height: 320px; margin-top: 4px; padding: 8px; overflow: auto; border-radius: 8px; background: var(--paper);
        font: 12px var(--ha-font-family-code, monospace); white-space: pre-wrap;
      }
      @container (max-width: 480px) {
        dl { grid-template-columns: minmax(0, 1fr); gap: 0; }
        dt { font-size: 0.86em; }
        dd + dt { margin-top: 8px; }
      }
    `,
  ];
}

/** Draw each model call. Several are numbered, and folded away together. */
function group(
  noun: string,
  attempts: Attempt[] | undefined,
  draw: (attempt: Attempt, number: string) => unknown,
) {
  if (!attempts || attempts.length < 2) return attempts?.[0] && draw(attempts[0], "");
  return html`<details>
    <summary>${attempts.length} ${noun}</summary>
    ${attempts.map((attempt, index) => draw(attempt, ` ${index + 1}`))}
  </details>`;
}

function folded(title: string, text: string, note?: string) {
  return html`<details>
    <summary>${title}</summary>
    ${note ? html`<p class="small">${note}</p>` : nothing}
    <pre tabindex="0">${text}</pre>
  </details>`;
}
