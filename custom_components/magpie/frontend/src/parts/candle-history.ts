/** Gets candles for backtests: downloads years of them, or takes the user's file. */

import { Task } from "@lit/task";
import { css, html, LitElement, nothing } from "lit";
import { customElement, property, state } from "lit/decorators.js";
import type { Choices, DownloadState, Uploaded } from "../data/backtests";
import { errorText, type Hass, type Read } from "../data/hass";
import { coin, type Format } from "../format";
import { shared } from "../styles";
import { field, formStyles, hintMenus, menu } from "./backtest-form";
import { alert, dotted, loaded, refusalAlert } from "./bits";

const POLL_MS = 500;
const MEGABYTE = 1024 * 1024;

/** Fires `closed`, with the files by pair if the user wants a backtest on them. */
@customElement("magpie-candle-history")
export class CandleHistory extends LitElement {
  @property({ attribute: false }) format!: Format;
  @property({ attribute: false }) read!: Read;
  @property({ attribute: false }) fetchWithAuth!: Hass["fetchWithAuth"];
  @state() private download: DownloadState = {};
  @state() private refusal?: string;
  @state() private uploading = false;
  @state() private uploaded?: Uploaded;
  @state() private hints: { dates?: string; decimal?: string } = {};
  private timeframe?: string;
  private poll?: number;

  private readonly choices = new Task(this, {
    args: () => [],
    task: () => this.read<Choices>("backtest/choices"),
  });

  override connectedCallback(): void {
    super.connectedCallback();
    this.follow();
  }

  protected override render() {
    return loaded(
      this.choices,
      (choices) => html`<form class="stack" @submit=${this.start}>
        <p class="small">Kraken serves only 720 candles, so these come from Binance or Bitfinex. Download again to top a file up.</p>
        <fieldset ?disabled=${Boolean(this.download.running)}>
          ${field("Coins", html`<input name="pairs" required spellcheck="false" value=${choices.pairs.map(coin).join(", ")} />`)}
          ${menu(
            "Candle size",
            choices.timeframes[0] ?? "",
            choices.timeframes.map((size) => [size, size]),
            (size) => (this.timeframe = size),
          )}
          ${field(`Since (or ${choices.years} years back)`, html`<input name="start" type="date" />`)}
        </fieldset>
        ${this.outcome(this.download)}
        ${refusalAlert(this.refusal)}
        ${this.uploadFields(choices)}
        ${this.actions(this.download)}
      </form>`,
    );
  }

  private actions({ running, files }: DownloadState) {
    const candles = files && Object.fromEntries(files.map(({ pair, file }) => [pair, file]));
    return html`<div class="actions row wrap">
      <button type="button" class="button" @click=${() => this.close()}>Close</button>
      ${candles ? html`<button type="button" class="button" @click=${() => this.close(candles)}>Backtest these</button>` : nothing}
      ${
        running
          ? html`<button type="button" class="button" @click=${() => this.send("backtest/stop_download")}>Stop</button>`
          : html`<button class="button filled accent">Download</button>`
      }
    </div>`;
  }

  private outcome({ running, files = [], failed = [] }: DownloadState) {
    const { format } = this;
    if (running) {
      return html`<div>
        <p class="row"><span class="grow clip strong">Downloading ${running.source ?? running.pair}</span>${format.share(running.progress)}</p>
        <progress aria-label="Download" value=${running.progress}></progress>
        ${running.waiting ? html`<p class="small toned warning" role="status">${running.waiting} Waiting to try again.</p>` : nothing}
      </div>`;
    }
    return [
      files.map(
        ({ pair, source, start, end, candles, interval, added, notes }) => html`<div>
          <p class="strong">${coin(pair)} from ${source}</p>
          <p>${dotted(format.period(start, end), `${format.count(candles, "candle")} of ${interval}`, added < candles && `${format.number(added)} new`)}</p>
          <p class="small">${notes.join(" ")}</p>
        </div>`,
      ),
      failed.map(({ pair, message }) => alert("bad", `${pair} failed`, html`<p>${message}</p>`)),
    ];
  }

  private uploadFields({ max_upload }: Choices) {
    const { format, uploaded } = this;
    const pick = (event: Event) => this.upload(event.target as HTMLInputElement, max_upload);
    return html`<details>
      <summary>Upload a file of your own</summary>
      <div class="stack tight">
        <fieldset ?disabled=${this.uploading}>
          ${hintMenus(this.hints, (hint) => (this.hints = { ...this.hints, ...hint }))}
        </fieldset>
        ${field(`CSV or JSON, plain or as .gz, up to ${max_upload / MEGABYTE} MB`, html`<input type="file" ?disabled=${this.uploading} @change=${pick} />`)}
        ${this.uploading ? html`<p class="small" role="status">Uploading and checking the file.</p>` : nothing}
        ${uploaded ? alert("accent", `${uploaded.file} is under My files`, html`<p>${dotted(format.period(uploaded.first.time, uploaded.last.time), `${format.count(uploaded.rows, "candle")} of ${uploaded.interval}`, ...uploaded.notes)}</p>`) : nothing}
      </div>
    </details>`;
  }

  private start(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    const form = new FormData(event.target as HTMLFormElement);
    return this.send("backtest/download", {
      pairs: `${form.get("pairs")}`.split(/[\s,;]+/).filter(Boolean),
      timeframe: this.timeframe,
      start: form.get("start") || undefined,
    });
  }

  private async send(command: string, fields?: object): Promise<void> {
    this.refusal = await this.read(command, fields).then(() => undefined, errorText);
    if (!this.refusal) await this.follow();
  }

  private async follow(): Promise<void> {
    clearTimeout(this.poll);
    this.download = await this.read<DownloadState>("backtest/download_state").catch((error) => {
      this.refusal = errorText(error);
      return {};
    });
    if (this.download.running && this.isConnected) {
      this.poll = window.setTimeout(() => this.follow(), POLL_MS);
    }
  }

  private async upload(input: HTMLInputElement, limit: number): Promise<void> {
    const file = input.files?.[0];
    if (!file) return;
    this.uploading = true;
    this.refusal = this.uploaded = undefined;
    try {
      if (file.size > limit) {
        throw new Error(`${file.name} is over ${limit / MEGABYTE} MB. Pack it as .gz.`);
      }
      const body = new FormData();
      body.append("file", file);
      const reply = await this.fetchWithAuth("/api/file_upload", { method: "POST", body });
      if (!reply.ok) throw new Error(`The upload was refused with HTTP ${reply.status}.`);
      const { file_id } = await reply.json();
      this.uploaded = await this.read<Uploaded>("backtest/upload", { file_id, ...this.hints });
    } catch (error) {
      this.refusal = errorText(error);
    }
    // So that the same file can be picked again.
    input.value = "";
    this.uploading = false;
  }

  private close(candles?: Record<string, string>): void {
    this.dispatchEvent(new CustomEvent("closed", { detail: candles }));
  }

  static override styles = [shared, formStyles, css`input[type="file"] { padding: 8px; }`];
}
