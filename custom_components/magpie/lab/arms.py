"""Adds the rule of a past backtest to the race."""

from itertools import count
from pathlib import Path

from homeassistant.util import slugify
from homeassistant.util.file import WriteError, write_utf8_file
import probatio
import yaml

from ..const import CONF_DECIDER, CONF_STRATEGY, LLM, SUBENTRY_ARM
from ..engine.accounting.trader import Role
from ..engine.lab.backtest.grid import label_of, varied
from ..engine.lab.backtest.past_runs import load_strategy_document
from ..engine.model.errors import RefusalError
from ..engine.model.json import Json
from ..engine.model.strategy import Strategy
from ..engine.strategies.schema import validate
from ..flows.arm import MAX_ARMS, MAX_NAME, unused_name
from ..flows.saving import add_subentry
from ..runtime import Runtime
from ..storage import folder
from ..traders import check_pairs


async def async_add_arm(runtime: Runtime, run_id: str, variant: int | None) -> Json:
    """Write a run's rule, or a variant of its sweep, to a strategy file, and race it on paper."""
    hass, entry, backtests = runtime.hass, runtime.entry, runtime.backtests
    result = await backtests.async_result(run_id)
    params = _params(result, variant)
    strategy = await hass.async_add_executor_job(_strategy, backtests.runs_folder / run_id, params)
    check_pairs(entry, strategy)
    values = f" ({label_of(params)})" if params else ""
    name = strategy.name[: max(10, MAX_NAME - len(values))] + values
    name = "".join(filter(str.isprintable, name))[:MAX_NAME].strip()
    file = await hass.async_add_executor_job(_save, folder(hass, "strategies"), name, strategy)
    arms = entry.get_subentries_of_type(SUBENTRY_ARM)
    for arm in arms:
        if arm.data.get(CONF_STRATEGY) == file:
            raise RefusalError("arm_races_already", name=arm.title)
    if len(arms) >= MAX_ARMS:
        raise RefusalError("too_many_arms", limit=str(MAX_ARMS))
    name = unused_name(name, (entry.title, *Role, *(arm.title for arm in arms)))
    # As in the form, an arm that names no built-in rule goes by its file's decider.
    add_subentry(hass, entry, SUBENTRY_ARM, name, {CONF_DECIDER: LLM, CONF_STRATEGY: file})
    return {"name": name, "strategy": file}


def _params(result: Json, variant: int | None) -> dict[str, str]:
    """Return a variant's values, the winner's if none is named, or none for a single run."""
    variants = result.get("variants", [{"params": {}}])
    if variant is None:
        variant = result["sweep"]["winner"] if "sweep" in result else 0
    if variant is None or variant >= len(variants):
        raise RefusalError("backtest_cannot_race")
    return {name: str(value) for name, value in variants[variant]["params"].items()}


def _strategy(run: Path, params: dict[str, str]) -> Strategy:
    try:
        return varied(validate(load_strategy_document(run) or {}), params)
    except probatio.Invalid:
        raise RefusalError("backtest_cannot_race") from None


def _save(strategies: Path, name: str, strategy: Strategy) -> str:
    """Return the name of a file that holds the strategy. No other file is overwritten."""
    text = yaml.safe_dump(dict(strategy.document), sort_keys=False, allow_unicode=True, width=1_000)
    paths = (strategies / f"{slugify(name)}{f'_{n}' if n > 1 else ''}.yaml" for n in count(1))
    try:
        path = next(p for p in paths if not p.exists() or p.read_bytes() == text.encode())
        strategies.mkdir(parents=True, exist_ok=True)
        write_utf8_file(str(path), text)
    except (OSError, WriteError) as error:
        raise RefusalError("cannot_write", error=str(error)) from error
    return path.name
