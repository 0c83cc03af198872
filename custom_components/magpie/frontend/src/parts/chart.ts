/** Curves of return over time, with marks, a tooltip and a keyboard cursor. */

import { css, html, LitElement, nothing, type PropertyValues, unsafeCSS } from "lit";
import { customElement, property, query, state } from "lit/decorators.js";
import uPlot from "uplot";
import plotStyles from "uplot/dist/uPlot.min.css";
import type { Format } from "../format";
import { shared } from "../styles";
import { swatch } from "./bits";
import { type Line, type Mark, paint } from "./chart-paint";

export interface ChartData {
  times: number[];
  lines: Line[];
  /** Drawn on the first line. */
  marks: Mark[];
}

const DAY = 86_400;
const YEAR = { year: "numeric" } as const;
const TIME_STEPS = [
  ...[1, 5, 15, 30, 60, 180, 360, 720].map((minutes) => 60 * minutes),
  ...[1, 2, 3, 7, 14, 30, 60, 90, 180, 365, 730, 1825].map((days) => DAY * days),
];

function pointAt(plot: uPlot, time: number): void {
  plot.setCursor({ left: plot.valToPos(time, "x"), top: 0 });
}

@customElement("magpie-chart")
export class Chart extends LitElement {
  @property({ attribute: false }) data!: ChartData;
  @property({ attribute: false }) format!: Format;
  /** The id of a line to bring forward. */
  @property({ attribute: false }) highlight?: string;
  @state() private cursor?: { index: number; left: number };
  @query(".plot") private frame!: HTMLElement;
  private plot?: uPlot;
  private readonly resizes = new ResizeObserver(() => this.plot?.setSize(this.size));

  override connectedCallback(): void {
    super.connectedCallback();
    this.resizes.observe(this);
    this.requestUpdate();
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    this.resizes.disconnect();
    this.plot?.destroy();
    this.plot = undefined;
  }

  protected override updated(changed: PropertyValues): void {
    if (!this.isConnected) return;
    // A new format also comes with a new theme.
    if (!this.plot || changed.has("data") || changed.has("format")) {
      const { times, lines } = this.data;
      // New data must not close the tooltip that someone is reading.
      const index = this.cursor?.index;
      const atEnd = index === (this.plot?.data[0].length ?? 0) - 1;
      const pointed = index === undefined ? undefined : times.at(atEnd ? -1 : index);
      this.plot?.destroy();
      this.plot = new uPlot(
        this.options(pointed),
        [times, ...lines.map((line) => line.values)],
        this.frame,
      );
    } else if (changed.has("highlight")) {
      this.plot.redraw(false);
    }
  }

  protected override render() {
    return html`<div
        class="plot"
        tabindex="0"
        role="img"
        aria-label="Return over time. Use the arrow keys to read it."
        @keydown=${this.onKey}
        @blur=${() => this.plot?.setCursor({ left: -10, top: -10 })}
        @touchstart=${{ handleEvent: this.onTouch, passive: true }}
        @touchmove=${{ handleEvent: this.onTouch, passive: true }}
      ></div>
      <div role="status">${this.tooltip()}</div>`;
  }

  private get size() {
    return { width: this.clientWidth, height: this.clientHeight };
  }

  private options(pointed?: number): uPlot.Options {
    const theme = getComputedStyle(this);
    const colour = (name: string) => theme.getPropertyValue(name.slice("var(".length, -1)).trim();
    const font = `12px ${theme.fontFamily}`;
    const axis = { font, stroke: colour("var(--soft)"), ticks: { show: false } };
    const { timeZone } = this.format;
    return {
      ...this.size,
      padding: [8, 16, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
      ...(timeZone && { tzDate: (time) => uPlot.tzDate(new Date(time * 1000), timeZone) }),
      scales: { y: { range: (_, low, high) => withRoom(low, high) } },
      // uPlot cannot change a line's style along the way, so `paint` draws them.
      series: [{}, ...this.data.lines.map(() => ({ paths: () => null, points: { show: false } }))],
      axes: [
        {
          ...axis,
          size: 24,
          space: 64,
          incrs: TIME_STEPS,
          grid: { show: false },
          values: (_plot, times, _axis, _space, step) => times.map((time) => this.tick(time, step)),
        },
        {
          ...axis,
          size: (_, labels) => 14 + 7 * Math.max(3, ...(labels ?? []).map((text) => text.length)),
          space: 32,
          grid: { stroke: colour("var(--line)"), width: 1 },
          values: (_plot, values, _axis, _space, step) =>
            values.map((value) => this.format.change(value, `${step}`.split(".")[1]?.length ?? 0)),
        },
      ],
      hooks: {
        draw: [(plot) => paint(plot, this.data.lines, this.data.marks, colour, this.highlight)],
        setCursor: [(plot) => this.onCursor(plot)],
        ready: [(plot) => pointed && pointAt(plot, pointed)],
      },
    };
  }

  private tick(time: number, step: number): string {
    const midnight = this.format.date(time) !== this.format.date(time - 1);
    if (step < DAY && !midnight) return this.format.time(time);
    if (step < 30 * DAY) return this.format.moment(time, { day: "numeric", month: "short" });
    const newYear = this.format.moment(time, YEAR) !== this.format.moment(time - 2 * DAY, YEAR);
    return this.format.moment(time, newYear ? YEAR : { month: "short" });
  }

  private onCursor({ cursor, over }: uPlot): void {
    const index = cursor.idx ?? undefined;
    const left = over.offsetLeft + (cursor.left ?? 0);
    this.cursor = index === undefined ? undefined : { index, left };
  }

  private readonly onTouch = ({ touches: [touch] }: TouchEvent) => {
    const box = this.plot?.over.getBoundingClientRect();
    if (touch && box)
      this.plot?.setCursor({
        left: Math.max(0, Math.min(box.width, touch.clientX - box.left)),
        top: 0,
      });
  };

  private onKey(event: KeyboardEvent): void {
    const { times } = this.data;
    const last = times.length - 1;
    const now = this.cursor?.index ?? last + 1;
    const next = { ArrowLeft: now - 1, ArrowRight: now + 1, Home: 0, End: last }[event.key];
    if (next === undefined || !this.plot) return;
    event.preventDefault();
    const time = times[Math.max(0, Math.min(last, next))] ?? 0;
    pointAt(this.plot, time);
  }

  private tooltip() {
    const time = this.cursor && this.data.times[this.cursor.index];
    if (!this.cursor || time === undefined) return nothing;
    const { index, left } = this.cursor;
    const lines = this.data.lines
      .filter((line) => typeof line.values[index] === "number")
      .sort((a, b) => Number(b.values[index]) - Number(a.values[index]));
    const side = left > this.clientWidth / 2 ? "left" : "right";
    const room = (side === "left" ? this.clientWidth - left : left) + 12;
    const place = `${side === "left" ? "right" : "left"}: min(${room}px, 100% - var(--width))`;
    return html`<div class="tooltip" style=${place}>
      <p class="strong">${this.format.dateTime(time)}</p>
      ${lines.map(
        (line) => html`<p class="row">
            ${swatch(line.colour)}
            <span class="grow clip">${line.name}</span>
            ${line.equity ? html`<span class="number soft">${this.format.money(line.equity[index])}</span>` : nothing}
            <span class="number strong">${this.format.change(line.values[index])}</span>
          </p>
          ${line.unable?.[index] ? html`<p class="why toned bad">${line.unable[index]}</p>` : nothing}`,
      )}
      ${this.data.marks
        .filter((mark) => mark.index === index)
        .map(
          (mark) =>
            html`<p class=${mark.buy ? "up" : "down"}>${mark.buy ? "▲" : "▼"} ${mark.text}</p>`,
        )}
    </div>`;
  }

  static override styles = [
    unsafeCSS(plotStyles),
    shared,
    css`
      :host { position: relative; height: clamp(200px, 38cqw, 300px); }
      .plot { position: absolute; inset: 0; border-radius: 4px; touch-action: pan-y; }
      .uplot { font-family: inherit; }
      .u-hz .u-cursor-x { border-right: 1px solid var(--soft); }
      .tooltip {
        --width: 232px;
        position: absolute; top: 0; z-index: 1; width: var(--width); padding: 8px 12px;
        border: 1px solid var(--line); border-radius: 8px; background: var(--card-background-color);
        box-shadow: 0 2px 8px rgb(0 0 0 / 20%); font-size: 12px; pointer-events: none;
      }
      .tooltip .number.strong { min-width: 52px; }
      /* On a phone it would cover the curves. */
      @container (max-width: 480px) { .tooltip { --width: 100%; top: 100%; } }
      .why { padding-inline-start: 18px; }
    `,
  ];
}

/** A range that includes zero, and that does not blow a few cents up into a cliff. */
function withRoom(low: number | null, high: number | null): [number, number] {
  const [bottom, top] = [Math.min(low ?? 0, 0), Math.max(high ?? 0, 0)];
  const room = Math.max(0.08 * (top - bottom), (1 - (top - bottom)) / 2);
  return [bottom - room, top + room];
}
