/** "Make this the brain": it shows what would change, and then asks. */

import { mdiCrownOutline } from "@mdi/js";
import { css, html, LitElement } from "lit";
import { customElement, property, state } from "lit/decorators.js";
import { errorText, type Hass, responseOf } from "../data/hass";
import type { Portfolio } from "../data/state";
import { shared } from "../styles";
import { icon, refusalAlert } from "./bits";

@customElement("magpie-promotion")
export class Promotion extends LitElement {
  @property({ attribute: false }) hass!: Hass;
  @property({ attribute: false }) portfolio!: Portfolio;
  @property() trader = "";
  @state() private changes?: string[];
  @state() private refusal?: string;
  @state() private busy = false;

  protected override render() {
    return html`<div class="stack tight">
      ${this.changes ? this.question(this.changes) : html`<button class="button ask" ?disabled=${this.busy} @click=${() => this.call(true)}>${icon(mdiCrownOutline)}Make this the brain</button>`}
      ${refusalAlert(this.refusal)}
    </div>`;
  }

  private question(changes: string[]) {
    const live = this.portfolio.money === "live";
    const cancel = () => {
      this.changes = undefined;
    };
    return html`<ul aria-label="What changes">${changes.map((change) => html`<li>${change}</li>`)}</ul>
      <div class="row wrap">
        <button class="button" ?disabled=${this.busy} @click=${cancel}>Cancel</button>
        <button class="button filled ${live ? "bad" : "accent"}" ?disabled=${this.busy} @click=${() => this.call(false)}>
          ${live ? "Yes, give it real money" : "Yes, promote it"}
        </button>
      </div>`;
  }

  private async call(preview: boolean): Promise<void> {
    this.busy = true;
    this.refusal = undefined;
    try {
      const { config_entry_id } = this.portfolio;
      const data = { config_entry_id, trader: this.trader, preview, confirm: !preview };
      const response = await responseOf<{ changes: string[] }>(this.hass, "magpie.promote", data);
      this.changes = preview ? response.changes : undefined;
    } catch (error) {
      this.refusal = errorText(error);
    }
    this.busy = false;
  }

  static override styles = [
    shared,
    css`
      .ask { align-self: start; border: 1px solid currentColor; }
      ul { list-style: disc; padding-inline-start: 16px; }
      li + li { margin-top: 4px; }
    `,
  ];
}
