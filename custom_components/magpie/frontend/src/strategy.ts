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

  static async generate(_config: object, hass: Hass) {
    // With nothing set up the command does not exist, and the cards say what to do.
    const { portfolios } = await hass
      .callWS<{ portfolios: Listed[] }>({ type: "magpie/portfolios" })
      .catch(() => ({ portfolios: [] }));
    return { views: (portfolios.length ? portfolios : [{ name: "Magpie" }]).map(view) };
  }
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
    ],
  };
}
