/** A button that fetches a file into the browser's downloads. */

import { mdiDownload } from "@mdi/js";
import { css, html, LitElement, nothing } from "lit";
import { customElement, property, state } from "lit/decorators.js";
import { errorText, type Read } from "../data/hass";
import { shared } from "../styles";
import { icon } from "./bits";

/** `command` must answer with a link. */
export function download(label: string, read: Read, command: string, fields: object) {
  const link = () => read<{ url: string }>(command, fields);
  return html`<magpie-download .label=${label} .link=${link}></magpie-download>`;
}

@customElement("magpie-download")
export class Download extends LitElement {
  @property({ attribute: false }) label!: string;
  @property({ attribute: false }) link!: () => Promise<{ url: string }>;
  @state() private busy = false;
  @state() private refusal?: string;

  protected override render() {
    return html`<button class="button" ?disabled=${this.busy} aria-label="Download: ${this.label}" @click=${this.fetch}>
        ${icon(mdiDownload)}${this.label}
      </button>
      ${this.refusal ? html`<p class="toned bad" role="alert">${this.refusal}</p>` : nothing}`;
  }

  // Links expire, so one is asked for at each press.
  private async fetch(): Promise<void> {
    this.busy = true;
    this.refusal = undefined;
    try {
      const { url } = await this.link();
      Object.assign(document.createElement("a"), { href: url, download: "" }).click();
    } catch (error) {
      this.refusal = errorText(error);
    }
    this.busy = false;
  }

  static override styles = [shared, css`.button { gap: 4px; padding: 0 12px 0 8px; }`];
}
