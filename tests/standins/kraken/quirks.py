"""A switch for everything about Kraken that is not known for certain, or that varies."""

from dataclasses import dataclass


@dataclass
class Quirks:
    """Times are in seconds."""

    # A post-only order that would cross is refused, rather than accepted and cancelled.
    post_only_errors: bool = False
    stops_hold_coins: bool = True
    # A stop beyond the market fires at once, rather than being refused.
    passed_stops_fire: bool = True
    validate_checks_funds: bool = True
    # The fee of a buy is taken in the coin, whatever the order prefers.
    fees_in_coin: bool = False
    # An order that was sized in cash states how much was executed in cash too.
    executed_in_cash: bool = False
    # Coins appear as `XBT.F`, while what is held stays on the plain row.
    rewards_suffix: bool = False
    # A purchase by card passes through a deposit in `EUR.HOLD`.
    card_purchases_hold: bool = True
    duplicate_id_error: str = "EGeneral:Invalid arguments:cl_ord_id not unique"
    unknown_order_error: str = "EOrder:Unknown order"
    too_small_error: str = "EOrder:Order minimum not met"
    # Client ids of 32 hex digits come back with the dashes of a UUID.
    dashed_client_ids: bool = False
    # Asked for by wsname, a pair is answered under that name.
    echoes_pair_names: bool = False
    has_key_info: bool = True
    camel_case_key_info: bool = False
    states_fees: bool = True
    has_cursors: bool = True
    has_offsets: bool = True
    counts_as_text: bool = False
    balances_as_numbers: bool = False
    page_size: int = 50
    open_orders_per_pair: int = 60
    order_list_cost: int = 2
    private_limits: bool = True
    public_limit: bool = False
    # How long new orders, and new ledger lines, stay out of replies.
    read_lag: float = 0
    ledger_lag: float = 0
    # How long a cancel stays pending.
    cancel_lag: float = 0
    # How far Kraken's clock is ahead of the one that the stand-in was given.
    clock_ahead: float = 0
