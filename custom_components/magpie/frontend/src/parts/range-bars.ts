/** Draws results of the ranking test as ranges on one scale, against zero and the fee hurdle. */

import { css, html, nothing } from "lit";
import type { Edge } from "../data/skill";
import type { Format } from "../format";
import type { Tone } from "../words";

export interface Entry {
  name: string;
  edge: Edge;
  /** What follows the count of answers. */
  note?: unknown;
  controls: Record<string, Edge>;
}

const CONTROL_NAMES: Record<string, string> = { random: "Random", momentum: "Momentum" };
// In percent a day. The first days' ranges are far wider, and run off the scale.
const WIDEST = 1.5;

export function edgeTone({ beats_chance, pays_fees }: Edge): Tone {
  if (pays_fees !== "undecided") return pays_fees === "yes" ? "good" : "bad";
  return beats_chance === "yes" ? "accent" : "neutral";
}

export function rangeBars(entries: Entry[], noun: string, format: Format) {
  const edges = entries.flatMap(({ edge, controls }) => [edge, ...Object.values(controls)]);
  const hurdle = edges[0]?.hurdle_pct ?? 0;
  const ends = edges.flatMap(({ low_pct, edge_pct, high_pct }) => [low_pct, edge_pct, high_pct]);
  const known = ends.filter((end) => end !== null);
  const least = 1.1 * Math.max(-WIDEST, Math.min(-0.3, ...known));
  const most = 1.1 * Math.max(0.6, 2 * hurdle, Math.min(WIDEST, Math.max(...known)));
  const along = (level: number) =>
    Math.max(0, Math.min(100, (100 * (level - least)) / (most - least)));

  const plot = (edge: Edge) => {
    const { low_pct, edge_pct, high_pct } = edge;
    const [low, high] = [along(low_pct ?? least), along(high_pct ?? most)];
    const range =
      low_pct === null || high_pct === null
        ? "too early for a range"
        : `likely from ${format.change(low_pct)} to ${format.change(high_pct)}`;
    const words = edge_pct === null ? "No score yet" : `${format.change(edge_pct)} a day, ${range}`;
    return html`<div class="plot ${edgeTone(edge)}" role="img" aria-label=${words} title=${words}>
        ${
          edge_pct === null
            ? nothing
            : html`<i class="range" style="left: ${low}%; width: ${high - low}%"></i>
              <i class="point" style="left: ${along(edge_pct)}%"></i>`
        }
        <i class="level" style="left: ${along(0)}%"></i>
        <i class="level hurdle" style="left: ${along(edge.hurdle_pct)}%"></i>
      </div>
      <span class="number">${format.change(edge_pct)}</span>`;
  };
  const answers = ({ asked, answered }: Edge) =>
    asked
      ? `${answered < asked ? `${format.number(answered)} of ` : ""}${format.count(asked, noun)}`
      : "";

  return html`<div class="bars">
    <div class="axis small" aria-hidden="true">
      <span style="right: ${100 - along(0)}%">Chance</span>
      <span style="left: ${along(hurdle)}%">Pays fees</span>
    </div>
    <span class="small number">A day</span>
    ${entries.map(
      ({ name, edge, note, controls }) => html`<div class="entry">
          <p><span class="strong">${name}</span> <span class="toned ${edgeTone(edge)}">${edge.sentence}</span></p>
          <p class="small">${answers(edge)}${note && edge.asked ? " · " : ""}${note}</p>
        </div>
        <span class="small">Model</span>${plot(edge)}
        ${Object.entries(controls).map(
          ([key, control]) =>
            html`<span class="small" title=${control.sentence}>${CONTROL_NAMES[key] ?? key}</span>${plot(control)}`,
        )}`,
    )}
  </div>`;
}

export const rangeStyles = css`
  .bars { display: grid; grid-template-columns: max-content minmax(0, 1fr) max-content; align-items: center; column-gap: 8px; }
  .entry { grid-column: 1 / -1; padding: 8px 0 2px; }
  .axis { grid-column: 2; position: relative; height: 20px; white-space: nowrap; }
  .axis span { position: absolute; }
  .axis span:first-child { padding-right: 4px; border-right: 1px solid var(--ink); }
  .axis span:last-child { padding-left: 4px; border-left: 1px dashed var(--ink); }
  .plot { position: relative; height: 22px; background: var(--wash); }
  .plot i { position: absolute; }
  .range { top: 7px; height: 8px; border-radius: 4px; background: color-mix(in srgb, var(--tone) 50%, transparent); }
  .point { top: 5px; width: 12px; height: 12px; margin-left: -6px; border-radius: 50%; background: var(--tone); }
  .level { top: 0; bottom: 0; margin-left: -1px; border-left: 1px solid var(--ink); }
  .level.hurdle { margin-left: 0; border-left-style: dashed; }
`;
