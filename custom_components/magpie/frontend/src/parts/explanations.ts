/** The arithmetic behind an analyst's and a council's decision. */

import { mdiAlertCircle, mdiCheck, mdiHandBackLeftOutline } from "@mdi/js";
import { css, html, nothing } from "lit";
import type { Blend, Council, Forecast, Veto, Vote } from "../data/forecasts";
import { coin, type Format, trend } from "../format";
import { causeWords, type Look, sentence } from "../words";
import { chip, dotted } from "./bits";

export const PROBATION: Look = { word: "On probation", tone: "warning" };

const NO_ANSWER: Look = { word: "No answer", icon: mdiAlertCircle, tone: "bad" };
const VOTE_TONES = { buy: "good", sell: "bad", hold: "neutral" } as const;

/** An expected return and the confidence in it. */
export function expectation({ return_pct, confidence }: Omit<Forecast, "source">, format: Format) {
  if (return_pct === null) return html`<span class="soft">No forecast</span>`;
  return html`<span class="number"><span class=${trend(return_pct)}>${format.change(return_pct, 1)}</span>
    <span class="soft">at ${format.share(confidence)}</span></span>`;
}

/** One source's forecast, with a note beside its name and its reason below. */
export function source(forecast: Forecast, note: string, format: Format) {
  return html`<li>
    <p class="row">
      <span class="grow">${sentence(forecast.source)} <span class="small">${note}</span></span>
      ${expectation(forecast, format)}
    </p>
    ${forecast.reason ? html`<p class="small prose">${forecast.reason}</p>` : nothing}
  </li>`;
}

export function blend(detail: Blend, traded: string | null, format: Format) {
  const pairs = [...detail.pairs].sort((a, b) => +(b.pair === traded) - +(a.pair === traded));
  return html`<div class="stack tight">
    ${detail.without_model ? html`<p class="toned bad">${causeWords(detail.without_model)}, so momentum decided alone.</p>` : nothing}
    ${pairs.map(
      (blended) => html`<section class="panel" aria-label=${coin(blended.pair)}>
        <p class="row strong">
          ${coin(blended.pair)}${blended.probation ? chip(PROBATION) : nothing}
          <span class="grow"></span>${expectation(blended, format)}
        </p>
        <ul>${blended.sources.map((part) => source(part, `weight ${weight(part.weight, format)}`, format))}</ul>
      </section>`,
    )}
    <p class="small">
      It buys from an expected ${format.change(detail.min_return_pct, 1)} at ${format.share(detail.bar)} confidence.
    </p>
  </div>`;
}

export function council(detail: Council, format: Format) {
  return html`<div class="stack tight">
    <ul class="panel" aria-label="Votes">
      ${detail.votes.map((cast) => vote(cast, detail.floor, format))}${detail.veto ? veto(detail.veto) : nothing}
    </ul>
    ${score(detail, format)}
    ${detail.narrative ? html`<blockquote class="prose">${detail.narrative}</blockquote>` : nothing}
  </div>`;
}

function vote(cast: Vote, floor: number, format: Format) {
  const look = cast.action
    ? {
        word: `${sentence(cast.action)} ${format.share(cast.confidence)}`,
        tone: cast.counted ? VOTE_TONES[cast.action] : ("neutral" as const),
      }
    : NO_ANSWER;
  const note = dotted(
    `weight ${weight(cast.weight, format)}`,
    cast.model,
    cast.action && !cast.counted && `under ${format.share(floor)}, not counted`,
  );
  return member(cast, note, look);
}

function veto(agent: Veto) {
  const look: Look = agent.vetoed
    ? { word: "Veto", icon: mdiHandBackLeftOutline, tone: "warning" }
    : { word: "No veto", icon: mdiCheck, tone: "neutral" };
  const note = dotted("may veto", agent.model, agent.cause && "its silence blocks buys");
  return member(agent, note, agent.cause ? NO_ANSWER : look);
}

function member({ agent, reason, cause }: Vote | Veto, note: string, look: Look) {
  return html`<li>
    <p class="row"><span class="grow"><span class="strong">${sentence(agent)}</span> <span class="small">${note}</span></span>${chip(look)}</p>
    <p class="small prose">${cause ? causeWords(cause) : reason}</p>
  </li>`;
}

function score({ pair, score, threshold }: Council, format: Format) {
  if (score === null)
    return html`<p>There is no score for ${coin(pair)}: too few votes counted.</p>`;
  const signed = (value: number) =>
    format.number(value, { maximumFractionDigits: 2, signDisplay: "exceptZero" });
  return html`<p>
      <span class="strong">Score ${signed(score)}</span> for ${coin(pair)}.
      <span class="small">It buys from ${signed(threshold)} and sells from ${signed(-threshold)}.</span>
    </p>
    <div class="gauge" aria-hidden="true">
      <span class="down" style="flex: ${1 - threshold}">Sell</span>
      <span class="neutral" style="flex: ${2 * threshold}"></span>
      <span class="up" style="flex: ${1 - threshold}">Buy</span>
      <i style="left: ${50 + 49 * score}%"></i>
    </div>`;
}

function weight(value: number, format: Format): string {
  return format.number(value, { maximumFractionDigits: 2 });
}

export const explanationStyles = css`
  .panel { padding: 8px 12px; border: 1px solid var(--line); border-radius: 8px; background: var(--paper); }
  .panel li + li { margin-top: 4px; }
  .panel .strong .soft { font-weight: 400; }
  .gauge { position: relative; display: flex; gap: 2px; font-size: 11px; line-height: 18px; }
  .gauge .down { text-indent: 8px; }
  .gauge .up { direction: rtl; text-indent: 8px; }
  .gauge span { overflow: hidden; border-radius: 4px; background: color-mix(in srgb, var(--tone) 18%, transparent); }
  .gauge i { position: absolute; inset-block: -3px; width: 3px; translate: -50%; border-radius: 2px; background: var(--ink); }
`;
