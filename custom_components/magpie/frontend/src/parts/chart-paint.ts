/** Draws the curves. A stretch in which a trader could not act is dotted, so it never looks flat by choice. */

import type uPlot from "uplot";

export interface Line {
  id: string;
  name: string;
  /** As `var(--name)`. */
  colour: string;
  values: (number | null)[];
  equity?: (number | null)[];
  /** For each point, why the trader could not act. */
  unable?: (string | null)[];
  /** It has stopped, and its end gets a cross. */
  dead?: boolean;
}

export interface Mark {
  index: number;
  buy: boolean;
  text: string;
}

type Colours = (variable: string) => string;
type Spot = { x: number; y: number; index: number };

// With more than one mark to this many pixels they would hide the curve, and move below it.
const PIXELS_PER_MARK = 24;

export function paint(
  plot: uPlot,
  lines: Line[],
  marks: Mark[],
  colour: Colours,
  highlight?: string,
): void {
  const { ctx, bbox } = plot;
  const ratio = ctx.canvas.width / plot.width;
  ctx.save();
  ctx.scale(ratio, ratio);
  ctx.lineJoin = ctx.lineCap = "round";
  const zero = plot.valToPos(0, "y", true) / ratio;
  ctx.globalAlpha = 0.5;
  ctx.lineWidth = 1;
  ctx.strokeStyle = colour("var(--soft)");
  stroke(ctx, [[bbox.left / ratio, zero, (bbox.left + bbox.width) / ratio, zero]]);

  const spots = lines.map((line) => spotsOf(plot, line, ratio));
  const lead = highlight ?? lines[0]?.id;
  const order = [...lines.entries()]
    .reverse()
    .sort(([, a], [, b]) => +(a.id === lead) - +(b.id === lead));
  for (const [position, line] of order) {
    ctx.globalAlpha = line.id === lead ? 1 : highlight ? 0.2 : 0.85;
    ctx.lineWidth = line.id === lead ? 2.5 : 1.25;
    ctx.strokeStyle = ctx.fillStyle = colour(line.colour);
    curve(ctx, line, spots[position] ?? []);
  }

  ctx.globalAlpha = lead === lines[0]?.id ? 1 : 0.2;
  const crowded = marks.length * PIXELS_PER_MARK > bbox.width / ratio;
  const floor = (bbox.top + bbox.height) / ratio;
  for (const { index, buy } of marks) {
    const spot = spots[0]?.find((candidate) => candidate.index === index);
    if (!spot) continue;
    ctx.fillStyle = colour(buy ? "var(--success-color)" : "var(--error-color)");
    if (crowded) triangle(ctx, spot.x, floor - (buy ? 8 : 2), buy, 2.5);
    else triangle(ctx, spot.x, spot.y + (buy ? 9 : -9), buy, 4.5);
  }
  ctx.restore();
}

function spotsOf(plot: uPlot, line: Line, ratio: number): Spot[] {
  return line.values.flatMap((value, index) => {
    if (value === null) return [];
    const x = plot.valToPos(plot.data[0][index] ?? 0, "x", true) / ratio;
    return { x, y: plot.valToPos(value, "y", true) / ratio, index };
  });
}

function curve(ctx: CanvasRenderingContext2D, line: Line, spots: Spot[]): void {
  const [able, unable] = [new Path2D(), new Path2D()];
  let pen: Path2D | undefined;
  for (const [step, to] of spots.entries()) {
    const from = spots[step - 1];
    if (!from) continue;
    const path = line.unable?.[from.index] ? unable : able;
    if (path !== pen) path.moveTo(from.x, from.y);
    path.lineTo(to.x, to.y);
    pen = path;
  }
  ctx.setLineDash([]);
  ctx.stroke(able);
  ctx.lineWidth = Math.max(ctx.lineWidth, 2);
  ctx.setLineDash([0.1, 5]);
  ctx.stroke(unable);
  ctx.setLineDash([]);

  const end = spots.at(-1);
  if (end && line.dead) {
    const { x, y } = end;
    stroke(ctx, [
      [x - 4, y - 4, x + 4, y + 4],
      [x - 4, y + 4, x + 4, y - 4],
    ]);
  } else if (end) {
    ctx.beginPath();
    ctx.arc(end.x, end.y, ctx.lineWidth + 0.75, 0, 2 * Math.PI);
    ctx.fill();
  }
}

function stroke(ctx: CanvasRenderingContext2D, segments: [number, number, number, number][]): void {
  ctx.beginPath();
  for (const [fromX, fromY, toX, toY] of segments) {
    ctx.moveTo(fromX, fromY);
    ctx.lineTo(toX, toY);
  }
  ctx.stroke();
}

function triangle(
  ctx: CanvasRenderingContext2D,
  x: number,
  y: number,
  up: boolean,
  size: number,
): void {
  const rise = up ? -size : size;
  ctx.beginPath();
  ctx.moveTo(x, y + rise);
  ctx.lineTo(x + size, y - rise);
  ctx.lineTo(x - size, y - rise);
  ctx.fill();
}
