/** The dashboard that "Add dashboard" offers: four views for every portfolio. */

import type { Hass } from "./data/hass";

interface Listed {
  config_entry_id?: string;
  name: string;
}

interface View {
  title: string;
  path?: string;
  /** Each is its width in columns out of three, its height in rows, and then its cards. */
  sections: [number, number, ...string[]][];
}

const VIEWS: View[] = [
  {
    title: "Overview",
    sections: [
      [3, 1, "overview", "offer"],
      // The next two stand beside it, or with only two columns side by side below it.
      [2, 2, "diary"],
      [1, 1, "profit"],
      [1, 1, "sleeves"],
      [3, 1, "markets"],
      [3, 1, "connections"],
    ],
  },
  {
    title: "Trades",
    path: "trades",
    sections: [
      [2, 1, "trades"],
      [1, 1, "scorecard"],
    ],
  },
  {
    title: "Skill and race",
    path: "race",
    sections: [
      [3, 1, "skill"],
      [3, 1, "race"],
    ],
  },
  {
    title: "Lab",
    path: "lab",
    sections: [
      [3, 1, "backtest"],
      [3, 1, "experiments"],
    ],
  },
];
const OPTIONS: Record<string, object> = {
  markets: { hide_empty: true },
  offer: { type: "custom:magpie-skill-card", until_auditioned: true },
};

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
    if (!portfolios.length) return { views: views({ name: "Magpie" }, true).slice(0, 1) };
    return { views: portfolios.flatMap((portfolio) => views(portfolio, portfolios.length > 1)) };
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

function views({ config_entry_id, name }: Listed, several: boolean) {
  return VIEWS.map(({ title, path, sections }) => ({
    type: "sections",
    title: several ? (path ? `${name}: ${title.toLowerCase()}` : name) : title,
    // Notifications link to the entry's bare id, which is the overview's path.
    path: [config_entry_id?.toLowerCase(), path].filter(Boolean).join("-") || undefined,
    max_columns: 3,
    dense_section_placement: true,
    sections: sections.map(([column_span, row_span, ...cards]) => ({
      type: "grid",
      column_span,
      row_span,
      cards: cards.map((card) => ({
        type: `custom:magpie-${card}-card`,
        config_entry_id,
        ...OPTIONS[card],
      })),
    })),
  }));
}
