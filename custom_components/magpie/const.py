"""Names that the integration's modules share."""

from typing import Final

DOMAIN: Final = "magpie"

# Entry data: fixed for a portfolio's life
CONF_VENUE: Final = "venue"
CONF_STAKE: Final = "stake"
CONF_SEED: Final = "seed"
CONF_HISTORY_DAYS: Final = "history_days"
CONF_EXCHANGE_KEY: Final = "exchange_key"
CONF_EXCHANGE_SECRET: Final = "exchange_secret"  # noqa: S105 - a field's name
CONF_SOLE_ACCOUNT: Final = "sole_account"
# Live only: kept books to start from, and once it has started, its orders' mark and first day
CONF_DATABASE: Final = "database"
CONF_TAG: Final = "tag"
CONF_SINCE: Final = "since"
# Live only, until it has started: the paper portfolio, and the traders whose learning it takes
CONF_COPIED: Final = "copied"
# The ids of the arms that have changed places with the brain, oldest first
CONF_PROMOTED: Final = "promoted"

# Entry options
CONF_PAIRS: Final = "pairs"
CONF_MAKER_FEE: Final = "maker_fee"
CONF_TAKER_FEE: Final = "taker_fee"
CONF_BUDGET: Final = "budget"
CONF_FALLBACKS: Final = "fallbacks"
CONF_DAILY_RANKING: Final = "daily_ranking"
CONF_PRICES: Final = "prices"
CONF_PINNED: Final = "pinned"
CONF_DYNAMIC: Final = "dynamic"
CONF_TOP: Final = "top"
CONF_SELL_FLOOR: Final = "sell_floor"
CONF_CRYPTOPANIC_PLAN: Final = "cryptopanic_plan"

# A trader: the brain in the entry's options, an arm in its subentry
CONF_DECIDER: Final = "decider"
CONF_STRATEGY: Final = "strategy"
CONF_PROVIDER: Final = "provider"
CONF_DEEP_MODEL: Final = "deep_model"
CONF_SPAN: Final = "span"
# Its strategy was the brain's, and it runs it as it did then.
CONF_INHERITED: Final = "inherited"
CONF_INSTRUCTIONS: Final = "instructions"

# A provider's subentry. Traders name it by its unique id.
CONF_API: Final = "api"
CONF_BASE_URL: Final = "base_url"
CONF_MAX_PARALLEL: Final = "max_parallel"
CONF_MAX_UNKNOWN_CALLS: Final = "max_unknown_calls"

SUBENTRY_ARM: Final = "arm"
SUBENTRY_PROVIDER: Final = "provider"

NO_PROVIDER: Final = "none"
LLM: Final = "llm"
RULES: Final = ("ema", "dca", "random")
