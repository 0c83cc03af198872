/** A card about one trader at a time: the brain, until another is chosen. */

import { mdiAccountQuestionOutline } from "@mdi/js";
import { state } from "lit/decorators.js";
import type { Portfolio, Trader } from "../data/state";
import { empty, select } from "../parts/bits";
import { type CardConfig, type Field, MagpieCard } from "./card";

export interface TraderConfig extends CardConfig {
  trader?: string;
}

export const TRADER_FIELD: Field = {
  name: "trader",
  label: "Trader shown first",
  helper: "The name of an arm. Leave it empty for the brain.",
  selector: { text: {} },
};

export abstract class TraderCard<
  Config extends TraderConfig = TraderConfig,
> extends MagpieCard<Config> {
  static override fields = [TRADER_FIELD];

  /** An id or a name. */
  @state() protected chosen = "";

  override setConfig(config: Config): void {
    super.setConfig(config);
    this.chosen = String(config.trader ?? "");
  }

  protected trader({ traders }: Portfolio): Trader | undefined {
    if (!this.chosen) return traders[0];
    const wanted = this.chosen.toLowerCase();
    const named = traders.find(({ name }) => name.toLowerCase() === wanted);
    return traders.find(({ id }) => id === this.chosen) ?? named;
  }

  protected choose(trader: string): void {
    this.chosen = trader;
  }

  /** The list always holds what is shown, or the browser would put its first name over that. */
  protected traderSelect(portfolio: Portfolio, choices: [string, string][]) {
    const trader = this.trader(portfolio);
    const shown: [string, string] = trader ? traderChoice(trader) : [this.chosen, "Choose"];
    const all = choices.some(([id]) => id === shown[0]) ? choices : [...choices, shown];
    return select("Trader", shown[0], all, (id) => this.choose(id));
  }

  protected unknownTrader() {
    return empty(mdiAccountQuestionOutline, `There is no trader named ${this.chosen}.`);
  }
}

export function traderChoice({ id, name, retired }: Trader): [string, string] {
  return [id, retired ? `${name} (retired)` : name];
}
