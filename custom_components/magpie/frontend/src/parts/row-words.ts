/** A diary row in a few words. */

import type { Row } from "../data/diary";
import { coin, type Format } from "../format";
import { causeWords, originWords, outcomeLook } from "../words";

/** What happened, without the outcome's own word: "Bought BTC for €50.00". */
export function headline(row: Row, format: Format): string {
  if (row.outcome === "switched") return row.message;
  if (!row.action || !row.pair) {
    if (row.cause) return causeWords(row.cause);
    return row.outcome === "held" ? "Chose to wait" : "Would have waited";
  }
  const name = coin(row.pair);
  if (row.fill) {
    const done = `${row.action === "buy" ? "Bought" : "Sold"} ${name} for ${format.money(row.fill.cost)}`;
    return row.origin === "decision" ? done : `${done} (${originWords(row.origin).toLowerCase()})`;
  }
  if (row.outcome === "observed") return `Would ${row.action} ${name}`;
  const wish = `${row.origin === "manual" ? "Was told" : "Wanted"} to ${row.action} ${name}`;
  return row.cause ? `${wish}. ${causeWords(row.cause)}` : wish;
}

/** The look of a row's outcome, whose word says for how many slots it stands. */
export function rowLook(row: Row) {
  const look = outcomeLook(row.outcome);
  return row.count > 1 ? { ...look, word: `${look.word} ${row.count} slots` } : look;
}
