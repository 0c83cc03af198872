/** The dashboard that "Add dashboard" offers: every card, for every portfolio. */

import type { Hass } from "./data/hass";

interface Listed {
  config_entry_id?: string;
  name: string;
}

export class MagpieStrategy extends HTMLElement {
  static noEditor = true;

  static getCreateSuggestions() {
    return { title: "Magpie", icon: "mdi:bird" };
  }

  // Generating replaces every card, and with it an open row or a half-filled form. By default that
  // would happen whenever any entity in the house is added or changed.
  static shouldRegenerate(_config: object, before: Hass, now: Hass): boolean {
    const loaded = ({ config }: Hass) => config.components.includes("magpie");
    if (before.config !== now.config && loaded(before) !== loaded(now)) return true;
    return before.devices !== now.devices && brains(before) !== brains(now);
  }

  static async generate(_config: object, hass: Hass) {
    // Until Magpie has loaded the command does not exist, and the cards say what to do.
    const { portfolios } = await hass
      .callWS<{ portfolios: Listed[] }>({ type: "magpie/portfolios" })
      .catch(() => ({ portfolios: [] }));
    return { views: (portfolios.length ? portfolios : [{ name: "Magpie" }]).map(view) };
  }
}

/** Each portfolio has a device for its brain, which bears its name. */
function brains({ devices }: Hass): string {
  return Object.values(devices)
    .filter(({ identifiers }) =>
      identifiers.some(([domain, id]) => domain === "magpie" && id.endsWith("_brain")),
    )
    .map(({ name }) => name)
    .sort()
    .join();
}

function view({ config_entry_id, name }: Listed) {
  const section = (column_span: number, ...cards: string[]) => ({
    type: "grid",
    column_span,
    cards: cards.map((card) => ({ type: `custom:magpie-${card}-card`, config_entry_id })),
  });
  return {
    type: "sections",
    title: name,
    // Notifications link to this path.
    path: config_entry_id?.toLowerCase(),
    max_columns: 3,
    dense_section_placement: true,
    sections: [
      section(3, "overview"),
      section(2, "race", "diary"),
      section(1, "sleeves", "scorecard"),
      section(3, "markets"),
      section(3, "backtest"),
    ],
  };
}
