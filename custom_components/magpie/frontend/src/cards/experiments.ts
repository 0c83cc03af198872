import { Task } from "@lit/task";
import { mdiTestTube } from "@mdi/js";
import { css, html, nothing } from "lit";
import { customElement, state } from "lit/decorators.js";
import { navigate } from "../data/hass";
import { alert, chip, empty, loaded, loading } from "../parts/bits";
import { download } from "../parts/download";
import { MagpieCard } from "./card";

const START = "/config/tools/action?service=magpie.start_experiment";

interface Experiment {
  id: string;
  name: string;
  started: string;
  ended: string | null;
}

interface Section {
  title: string;
  text: string;
  items: string[];
  head: string[];
  rows: string[][];
  note: string;
}

/** It is all plain text. */
interface Report {
  about: string;
  warning: string;
  sections: Section[];
  file: string;
}

/** Lists the experiments, and shows the report of one. */
@customElement("magpie-experiments-card")
export class ExperimentsCard extends MagpieCard {
  @state() private opened?: string;

  private readonly list = new Task(this, {
    args: () => [this.revision, this.admin] as const,
    task: this.whenRunning(async () =>
      this.admin ? (await this.read<{ experiments: Experiment[] }>("experiments")).experiments : [],
    ),
  });

  // A long report takes a while, so it is read when it is opened and not at each change.
  private readonly report = new Task(this, {
    args: () => [this.opened] as const,
    task: async ([experiment]) =>
      experiment && { ...(await this.read<Report>("report", { experiment })), experiment },
  });

  protected heading(): string {
    return "Experiments";
  }

  protected body() {
    if (!this.admin) return empty(mdiTestTube, "Only an administrator can read the reports.");
    const none = html`None yet. The action <a href=${START} @click=${navigate}>Start experiment</a> records a hypothesis to test.`;
    return loaded(this.list, (experiments) =>
      experiments.length
        ? html`<ol>${experiments.map((each) => this.entry(each))}</ol>`
        : empty(mdiTestTube, none),
    );
  }

  private entry({ id, name, started, ended }: Experiment) {
    const { format } = this;
    const open = this.opened === id;
    const toggle = () => {
      this.opened = open ? undefined : id;
    };
    return html`<li class="experiment">
      <button class="entry row wrap" aria-expanded=${open} @click=${toggle}>
        <span class="strong">${name}</span>
        ${ended ? nothing : chip({ word: "Running", tone: "accent" })}
        <span class="small">${ended ? `${format.date(started)} – ${format.date(ended)}` : `Since ${format.date(started)}`}</span>
      </button>
      ${open ? loaded(this.report, (report) => (report && report.experiment === id ? this.page(report) : loading())) : nothing}
    </li>`;
  }

  private page({ about, warning, sections, file }: Report) {
    return html`<article class="stack">
      <p class="small">${about}</p>
      ${warning ? alert("warning", warning) : nothing}
      ${sections.map(section)}
      ${download("Report", this.read, "link", { file })}
    </article>`;
  }

  static override styles = [
    MagpieCard.styles,
    css`
      ol { margin: 0 -8px -8px; }
      .experiment { border-top: 1px solid var(--line); }
      .entry { width: 100%; padding: 8px; gap: 0 8px; }
      .entry .small { margin-inline-start: auto; }
      .entry:hover, .entry[aria-expanded="true"] { background: var(--wash); }
      article { padding: 12px 8px; }
      ul { list-style: disc; padding-inline-start: 20px; }
      .scroll { overflow-x: auto; overflow-wrap: normal; }
      td { border-top: 1px solid var(--line); font-variant-numeric: tabular-nums; }
    `,
  ];
}

function section({ title, text, items, head, rows, note }: Section) {
  const table = html`<div class="scroll"><table>
    <tr>${head.map((cell) => html`<th>${cell}</th>`)}</tr>
    ${rows.map((row) => html`<tr>${row.map((cell) => html`<td>${cell}</td>`)}</tr>`)}
  </table></div>`;
  return html`<section>
    <h3>${title}</h3>
    ${text ? html`<p class="prose">${text}</p>` : nothing}
    ${items.length ? html`<ul>${items.map((item) => html`<li>${item}</li>`)}</ul>` : nothing}
    ${rows.length ? table : nothing}
    ${note ? html`<p class="small">${note}</p>` : nothing}
  </section>`;
}
