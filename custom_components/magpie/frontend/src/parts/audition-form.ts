/** Chooses models to audition, shows the price, and starts them. */

import { Task, TaskStatus } from "@lit/task";
import { css, html, LitElement, nothing } from "lit";
import { customElement, property, state } from "lit/decorators.js";
import { keyed } from "lit/directives/keyed.js";
import { errorText, type Read } from "../data/hass";
import type { AuditionEstimate, Candidate } from "../data/skill";
import type { Amount } from "../data/state";
import type { Format } from "../format";
import { shared } from "../styles";
import { capFields, capsIn } from "./backtest-form";
import { alert, caveats, loaded, select } from "./bits";

const key = ({ provider, model }: Candidate) => `${provider}@${model}`;

/** Fires `started`, or `closed` if the user has thought better of it. */
@customElement("magpie-audition-form")
export class AuditionForm extends LitElement {
  @property({ attribute: false }) format!: Format;
  @property({ attribute: false }) read!: Read;
  /** The models that are chosen at first. */
  @property({ attribute: false }) usual: Candidate[] = [];
  @state() private changed?: Candidate[];
  @state() private refusal?: string;
  @state() private busy = false;

  private readonly choices = new Task(this, {
    args: () => [],
    task: () => this.read<{ models: Candidate[] }>("audition/choices"),
  });

  private readonly estimate = new Task(this, {
    args: () => this.models.map(key),
    task: async () =>
      this.models.length
        ? this.read<AuditionEstimate>("audition/estimate", { models: this.models })
        : null,
  });

  private get models(): Candidate[] {
    return this.changed ?? this.usual;
  }

  protected override render() {
    // Only what has been priced can be started.
    const priced = this.estimate.status === TaskStatus.COMPLETE ? this.estimate.value : null;
    return html`<form class="stack tight" @submit=${this.submit}>
      ${this.models.map((model) => this.chosen(model, priced))}
      ${loaded(this.choices, ({ models }) => this.adder(models))}
      ${this.estimate.render({
        pending: () => html`<p class="small" role="status">Working out the price…</p>`,
        complete: (estimate) => (estimate ? this.plan(estimate) : nothing),
        error: (error) =>
          alert(
            "bad",
            "This cannot be run",
            html`<p>${errorText(error)}</p>
          <button type="button" class="button" @click=${() => this.estimate.run()}>Try again</button>`,
          ),
      })}
      ${this.refusal ? alert("bad", "This cannot be run", html`<p>${this.refusal}</p>`) : nothing}
      <div class="actions row">
        <button type="button" class="button" @click=${() => this.dispatchEvent(new Event("closed"))}>Not now</button>
        <button class="button filled accent" ?disabled=${this.busy || !priced}>Start audition</button>
      </div>
    </form>`;
  }

  private chosen(model: Candidate, estimate?: AuditionEstimate | null) {
    const own = estimate?.models.find((other) => key(other) === key(model));
    const remove = () => {
      this.changed = this.models.filter((other) => other !== model);
    };
    return html`<div class="row">
      <span class="grow clip"><span class="strong">${model.model}</span> <span class="small">${model.provider}</span></span>
      <span class="small">${own ? this.price(own.usd) : nothing}</span>
      <button type="button" class="button" aria-label="Remove ${model.model}" @click=${remove}>Remove</button>
    </div>`;
  }

  private adder(offered: Candidate[]) {
    const taken = this.models.map(key);
    const others = offered.filter((model) => !taken.includes(key(model)));
    if (!others.length) {
      return taken.length ? nothing : html`<p class="soft">Add a provider to Magpie first.</p>`;
    }
    const label = taken.length ? "Compare with another model" : "Choose a model";
    const choices = others.map((one) => [key(one), `${one.model} (${one.provider})`] as const);
    const add = (name: string) => {
      this.changed = [...this.models, ...others.filter((model) => key(model) === name)];
    };
    return keyed(taken.join(), select(label, "", [["", label], ...choices], add));
  }

  private price(usd: Amount): string {
    if (usd === null) return "price unknown";
    return Number(usd) ? `about ${this.format.dollars(usd)}` : "free";
  }

  private plan({ calls, usd, warnings, needs }: AuditionEstimate) {
    const cents = Math.ceil(100 * Number(usd));
    const caps = { max_calls: String(calls), max_cost: cents ? (cents / 100).toFixed(2) : "" };
    const body = html`<p>It stops as soon as it can tell, which often takes about 100 questions.</p>${caveats(warnings)}`;
    return html`${alert("accent", `Up to ${this.format.count(calls, "model call")}, ${this.price(usd)}`, body)}
      ${capFields(needs, caps)}`;
  }

  private async submit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    const request = { models: this.models, ...capsIn(event.target as HTMLFormElement) };
    this.busy = true;
    this.refusal = await this.read("audition/start", request).then(() => undefined, errorText);
    this.busy = false;
    if (!this.refusal) this.dispatchEvent(new Event("started"));
  }

  static override styles = [
    shared,
    css`
      fieldset { display: flex; flex-wrap: wrap; gap: 8px; margin: 0; padding: 0; border: 0; }
      .actions { justify-content: flex-end; }
    `,
  ];
}
