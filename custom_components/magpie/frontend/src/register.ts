/** Defines the elements, and lists them in Home Assistant's pickers. */

import "./cards/backtest";
import "./cards/connections";
import "./cards/diary";
import "./cards/experiments";
import "./cards/markets";
import "./cards/overview";
import "./cards/profit";
import "./cards/race";
import "./cards/scorecard";
import "./cards/skill";
import "./cards/sleeves";
import "./cards/trades";
import { MagpieStrategy } from "./strategy";

declare global {
  interface Window {
    magpieLoaded?: boolean;
    customCards?: object[];
    customStrategies?: object[];
  }
}

const CARDS = [
  ["overview", "Profit, equity, problems and the halt button."],
  ["profit", "Where the profit came from: the market, timing, fees and AI."],
  ["skill", "Can a model pay its fees? Its audition and its daily ranking."],
  ["race", "Every trader's curve, and the leaderboard."],
  ["sleeves", "Allocation, holdings, skims and resting stops."],
  ["diary", "What was decided at each slot, and why."],
  ["trades", "What each closed trade made, and the files for a tax return."],
  ["scorecard", "Was it right? Hit rate, round trips, costs and lessons."],
  ["markets", "Each pair's price, latest forecasts and trust."],
  ["backtest", "Try a strategy on past prices, and look at past runs."],
  ["experiments", "The report of each experiment."],
  ["connections", "Tries the venue, each model and each feed."],
];

window.customCards ??= [];
for (const [card, description] of CARDS) {
  window.customCards.push({
    type: `magpie-${card}-card`,
    name: `Magpie ${card}`,
    description,
    preview: true,
  });
}

customElements.define("ll-strategy-dashboard-magpie", MagpieStrategy);
window.customStrategies ??= [];
window.customStrategies.push({
  type: "magpie",
  strategyType: "dashboard",
  name: "Magpie",
  description: "Your portfolios, the race between their traders, and the diary.",
});
