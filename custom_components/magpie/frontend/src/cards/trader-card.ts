/** A card about one trader at a time: the brain, until another is chosen. */

import { state } from "lit/decorators.js";
import type { Portfolio, Trader } from "../data/state";
import { select } from "../parts/bits";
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

  protected trader({ traders }: Portfolio): Trader {
    const wanted = this.chosen.toLowerCase();
    const named = traders.find(({ name }) => name.toLowerCase() === wanted);
    return traders.find(({ id }) => id === this.chosen) ?? named ?? traders[0];
  }

  protected choose(trader: string): void {
    this.chosen = trader;
  }

  protected traderSelect(portfolio: Portfolio, traders: Trader[]) {
    return select("Trader", this.trader(portfolio).id, traders.map(traderChoice), (id) =>
      this.choose(id),
    );
  }
}

export function traderChoice({ id, name, retired }: Trader): [string, string] {
  return [id, retired ? `${name} (retired)` : name];
}
