/** The verdict, in words that do not claim more than the evidence does. */

import { mdiCheckDecagram, mdiDiceMultipleOutline, mdiSproutOutline } from "@mdi/js";
import type { Verdict } from "../data/scorecard";
import type { Look } from "../words";

export const VERDICTS: Record<Verdict, Look & { title: string; meaning: string }> = {
  undecided: {
    word: "Cannot tell yet",
    title: "Cannot tell from luck yet",
    meaning: "Real skill usually takes a year or more to show.",
    icon: mdiDiceMultipleOutline,
    tone: "neutral",
  },
  promising: {
    word: "Promising",
    title: "Promising",
    meaning:
      "Luck alone does this well for at most 1 trader in 20. With several racing, it may still be luck.",
    icon: mdiSproutOutline,
    tone: "accent",
  },
  skill: {
    word: "Skill",
    title: "Its timing shows skill",
    meaning:
      "Luck is an unlikely cause, even counting every trader tried. Fees can still eat the gain.",
    icon: mdiCheckDecagram,
    tone: "good",
  },
};
