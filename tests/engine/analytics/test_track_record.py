"""Which slots count as answered."""

from custom_components.magpie.engine.analytics.track_record import WindowTotals
from custom_components.magpie.engine.model.outcomes import Cause, Outcome
from custom_components.magpie.engine.model.records import DiaryRow


def test_a_price_outage_is_neither_answered_nor_unanswered():
    totals = WindowTotals()

    for slot, tries, cause in [
        (1, 1, Cause.MALFORMED),
        (2, 1, Cause.NO_PRICES),
        (3, 1, Cause.NO_PRICES),
        (3, 2, None),
        (4, 1, Cause.TIMEOUT),
        (4, 2, Cause.NO_PRICES),
        (4, 3, None),
    ]:
        outcome = Outcome.FAILED if cause else Outcome.HELD
        totals.count_slot(
            DiaryRow(slot * 10 + tries, slot, "brain", "all", slot, outcome, cause, tries=tries)
        )

    assert (totals.answered, totals.unanswered) == (2, 1)
