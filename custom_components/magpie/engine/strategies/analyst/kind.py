"""How a strategy file names the analyst, and what it does between slots."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import probatio

from ...model import validators
from ...model.llm import Model, Models
from ..base import DeciderKind, required
from .blend import FORECASTS, Blend
from .forecast import OPTIONS, TradeRules, least_buy
from .jobs import LAST_TUNING, PAIR_SEARCH, AnalystTuner, forget_discoveries
from .learning import CALIBRATION, OPEN, SCORES, TOTALS, TUNING
from .questions import forecasts_size


def _build(options: Mapping[str, Any], models: Models | None) -> Blend:
    own = dict(options)
    shared = {field.name: own.pop(field.name) for field in fields(TradeRules) if field.name in own}
    return Blend(required(models), TradeRules(**shared), **own)


def _asks_daily(options: Mapping[str, Any], models: Models) -> list[tuple[Model, float]]:
    analyst = _build(options, models)
    return [(models.deep, analyst.learning), (models.fast, analyst.discovery and analyst.nominate)]


KIND = DeciderKind(
    _build,
    {
        **OPTIONS,
        probatio.Optional("model_weight"): validators.real(0.1, 10),
        probatio.Optional("momentum_weight"): validators.real(0.1, 10),
        probatio.Optional("learning"): probatio.Boolean(),
        probatio.Optional("discovery"): probatio.Boolean(),
        probatio.Optional("nominate"): probatio.Boolean(),
        probatio.Optional("volume_floor_usd"): validators.real(100_000, 10**12),
    },
    needs_model=True,
    call_size=forecasts_size,
    jobs=lambda blend, context: [AnalystTuner(blend, context)],
    pair_search=PAIR_SEARCH,
    forget=forget_discoveries,
    learned=(FORECASTS, OPEN, SCORES, TOTALS, CALIBRATION, TUNING, LAST_TUNING),
    least_buy=least_buy,
    asks_daily=_asks_daily,
)
