/** Small pieces that several cards draw. */

import {
  mdiAlertCircleOutline,
  mdiAlertOutline,
  mdiInformationOutline,
  mdiMenuDown,
} from "@mdi/js";
import { html, nothing } from "lit";
import { errorText } from "../data/hass";
import type { Look, Tone } from "../words";

export interface Stat {
  label: string;
  value: unknown;
  note?: unknown;
  /** A class for the value, such as one from `trend`. */
  style?: string;
}

const ALERT_ICONS: Partial<Record<Tone, string>> = {
  bad: mdiAlertCircleOutline,
  warning: mdiAlertOutline,
};

export function icon(path: string) {
  return html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${path}></path></svg>`;
}

export function chip(look: Look) {
  return html`<span class="chip ${look.tone}">${look.icon ? icon(look.icon) : nothing}${look.word}</span>`;
}

export function disc(look: Look) {
  return html`<span class="disc ${look.tone}">${look.icon ? icon(look.icon) : nothing}</span>`;
}

export function swatch(colour: string) {
  return html`<span class="swatch" style="--colour: ${colour}"></span>`;
}

export function stats(items: (Stat | false)[]) {
  return html`<dl class="stats">
    ${items.map((item) =>
      item
        ? html`<div>
          <dt>${item.label}</dt>
          <dd class=${item.style ?? ""}>${item.value}</dd>
          ${item.note ? html`<dd class="small">${item.note}</dd>` : nothing}
        </div>`
        : nothing,
    )}
  </dl>`;
}

export function alert(tone: Tone, title: string, body: unknown = nothing) {
  return html`<div class="alert ${tone}" role=${tone === "bad" ? "alert" : "status"}>
    ${icon(ALERT_ICONS[tone] ?? mdiInformationOutline)}
    <div class="grow"><p class="strong">${title}</p>${body}</div>
  </div>`;
}

/** Why a button did not do its work, if it did not. */
export function refusalAlert(text?: string) {
  return text ? alert("bad", "That did not work", html`<p>${text}</p>`) : nothing;
}

export function empty(path: string, text: unknown) {
  return html`<div class="empty">${icon(path)}<p>${text}</p></div>`;
}

export function loading() {
  return html`<div class="skeleton" role="status" aria-label="Loading"><div></div><div></div><div></div></div>`;
}

/** Draw what a task has read. Its last result stays up while it reads again. */
export function loaded<T>(
  task: { value?: T; error?: unknown; run(): unknown },
  draw: (value: T) => unknown,
) {
  if (task.value !== undefined) return draw(task.value);
  if (task.error === undefined) return loading();
  const body = html`<p>${errorText(task.error)}</p>
    <button class="button" @click=${() => task.run()}>Try again</button>`;
  return alert("bad", "This could not be loaded", body);
}

/** A drop-down list of `[value, text]` choices. */
export function select(
  label: string,
  value: string,
  choices: (readonly [string, string])[],
  choose: (value: string) => void,
) {
  return html`<span class="select"><select
    aria-label=${label}
    @change=${(event: Event) => choose((event.target as HTMLSelectElement).value)}
  >
    ${choices.map(([key, text]) => html`<option value=${key} .selected=${key === value}>${text}</option>`)}
  </select>${icon(mdiMenuDown)}</span>`;
}

/** Join the parts that are there with dots. */
export function dotted(...parts: (string | false | null | undefined)[]): string {
  return parts.filter(Boolean).join(" · ");
}

/** List caveats. Many are folded away, so that they do not bury what they are about. */
export function caveats(warnings: string[]) {
  const lines = warnings.map((warning) => html`<p class="small">${warning}</p>`);
  if (lines.length <= 2) return lines.length ? html`<div>${lines}</div>` : nothing;
  return html`<details><summary class="toned warning">${lines.length} caveats</summary>${lines}</details>`;
}
