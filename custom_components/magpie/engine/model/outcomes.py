"""The words in which the diary says what happened to a slot, and why."""

from enum import StrEnum


class Outcome(StrEnum):
    """What came of a slot. Only HELD means that a decider chose to wait."""

    TRADED = "traded"
    HELD = "held"
    UNFILLED = "unfilled"
    REJECTED = "rejected"
    BLOCKED = "blocked"
    FAILED = "failed"
    MISSED = "missed"
    OBSERVED = "observed"
    # Of no slot: somebody turned the halt or the pause on or off.
    SWITCHED = "switched"


SLOT_OUTCOMES = tuple(outcome for outcome in Outcome if outcome is not Outcome.SWITCHED)


class Origin(StrEnum):
    """What set a trade in motion."""

    DECISION = "decision"
    STOP = "stop"
    TAKE_PROFIT = "take_profit"
    FORCED_SALE = "forced_sale"
    LIQUIDATION = "liquidation"
    MANUAL = "manual"
    PROBE = "probe"


class Cause(StrEnum):
    """Why a slot ended as it did."""

    # Failed: the model
    BAD_KEY = "bad_key"
    NO_CREDIT = "no_credit"
    RATE_LIMITED = "rate_limited"
    MODEL_RETIRED = "model_retired"
    UNAVAILABLE = "unavailable"
    TIMEOUT = "timeout"
    REFUSED = "refused"
    TRUNCATED = "truncated"
    MALFORMED = "malformed"
    REQUEST_REJECTED = "request_rejected"
    BUDGET = "budget"
    # Failed: only in a backtest
    CAP_REACHED = "cap_reached"
    CANCELLED = "cancelled"
    # Failed: everything else
    NO_PROVIDER = "no_provider"
    BAD_STRATEGY = "bad_strategy"
    NO_PRICES = "no_prices"
    NO_QUORUM = "no_quorum"
    VENUE_REFUSED = "venue_refused"
    VENUE_CLOSED = "venue_closed"
    VENUE_RATE_LIMITED = "venue_rate_limited"
    VENUE_BAD_KEY = "venue_bad_key"
    ORDER_UNKNOWN = "order_unknown"
    ORDER_LOST = "order_lost"
    STOP_NOT_CANCELLED = "stop_not_cancelled"
    INTERNAL_ERROR = "internal_error"
    # Unfilled
    NOT_REACHED = "not_reached"
    INTERRUPTED = "interrupted"
    # Rejected
    UNKNOWN_PAIR = "unknown_pair"
    SELL_ONLY = "sell_only"
    BELOW_MINIMUM = "below_minimum"
    NOTHING_TO_SELL = "nothing_to_sell"
    REPEATED_PAIR = "repeated_pair"
    # Blocked
    HALTED = "halted"
    PAUSED = "paused"
    EMPTY_SLEEVE = "empty_sleeve"
    WARMING_UP = "warming_up"
    PRICE_MOVED = "price_moved"
    ORDER_PENDING = "order_pending"
    STANDING_ASIDE = "standing_aside"
    RETIRED = "retired"
    UNRECONCILED = "unreconciled"
    VETO = "veto"
    TRADE_LIMIT = "trade_limit"
    POSITION_LIMIT = "position_limit"
    EXPOSURE_LIMIT = "exposure_limit"
    DAILY_LIMIT = "daily_limit"
    FEE_LIMIT = "fee_limit"
    OPEN_POSITIONS = "open_positions"
    ALREADY_HELD = "already_held"
    COOLDOWN = "cooldown"
    DRAWDOWN_BREAKER = "drawdown_breaker"
    TOO_FEW_HEADLINES = "too_few_headlines"
    VOLATILITY = "volatility"
    # Missed
    NOT_RUNNING = "not_running"
    STORAGE = "storage"
    LATE = "late"


# What stands in the way of a trade, and the words for it.
type Denial = tuple[Cause, str]

# Worth asking again in ten minutes.
PASSING_CAUSES = frozenset({Cause.RATE_LIMITED, Cause.UNAVAILABLE, Cause.TIMEOUT, Cause.NO_PRICES})
_FAULTS = frozenset({Cause.NO_PROVIDER, Cause.BAD_STRATEGY})
# Will happen again until the user changes a key, a model or a setting.
SETUP_CAUSES = _FAULTS | frozenset(
    {Cause.BAD_KEY, Cause.NO_CREDIT, Cause.MODEL_RETIRED, Cause.REQUEST_REJECTED, Cause.BUDGET}
)
MODEL_CAUSES = (
    (PASSING_CAUSES - {Cause.NO_PRICES})
    | (SETUP_CAUSES - _FAULTS)
    | {Cause.REFUSED, Cause.TRUNCATED, Cause.MALFORMED}
)
