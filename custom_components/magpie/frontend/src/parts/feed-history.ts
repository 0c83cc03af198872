/** Lists the feeds' dated files, and downloads the past of Fear & Greed. */

import { Task } from "@lit/task";
import { html, LitElement, nothing } from "lit";
import { customElement, property, state } from "lit/decorators.js";
import { errorText, type Read } from "../data/hass";
import type { Format } from "../format";
import { shared } from "../styles";
import { loaded, refusalAlert } from "./bits";

interface Downloaded {
  source: string;
  days: number;
  first: string;
  last: string;
}

@customElement("magpie-feed-history")
export class FeedHistory extends LitElement {
  @property({ attribute: false }) format!: Format;
  @property({ attribute: false }) read!: Read;
  @state() private downloaded?: Downloaded;
  @state() private refusal?: string;
  @state() private busy = false;

  private readonly files = new Task(this, {
    args: () => [this.downloaded],
    task: () => this.read<{ files: string[] }>("backtest/feed_files"),
  });

  protected override render() {
    const { downloaded: got } = this;
    return html`<section class="stack" aria-label="Feed history">
      <div class="row wrap">
        <span class="grow strong">Feed history</span>
        <button class="button" ?disabled=${this.busy} @click=${this.download}>Get Fear &amp; Greed</button>
      </div>
      <p class="small">A model sees it only in a run that does not hide coins and dates. Other feeds are read from dated CSV files in magpie/feeds.</p>
      ${loaded(this.files, ({ files }) => html`<p class="small">${files.length ? `Files: ${files.join(", ")}` : "There are no files yet."}</p>`)}
      ${got ? html`<p role="status">${this.format.count(got.days, "day")} from ${got.source}, ${got.first} to ${got.last}.</p>` : nothing}
      ${refusalAlert(this.refusal)}
    </section>`;
  }

  private async download(): Promise<void> {
    this.busy = true;
    this.refusal = undefined;
    try {
      this.downloaded = await this.read<Downloaded>("backtest/download_feed");
    } catch (error) {
      this.refusal = errorText(error);
    }
    this.busy = false;
  }

  static override styles = shared;
}
