"""Shows the engine's problems as repairs and in the log, and prompts for each refused key."""

from collections.abc import Mapping
from dataclasses import dataclass
import logging
from typing import Any

from homeassistant.config_entries import (
    SOURCE_REAUTH,
    SOURCE_RECONFIGURE,
    ConfigEntry,
    ConfigFlowContext,
)
from homeassistant.const import CONF_MODEL
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers import issue_registry as ir

from .const import CONF_PROVIDER, DOMAIN
from .engine.kernel import Portfolio
from .engine.model.events import KeyChecked, Problem, ProblemChange
from .engine.model.text import escape_markdown
from .helpers import cached_texts

_LOGGER = logging.getLogger(__name__)


# Kinds whose remedy is a new key. A provider's connection asks for its own, on `KeyChecked`.
REAUTH_KINDS = {"exchange_bad_key"}


@dataclass(frozen=True, slots=True)
class ProblemView:
    """A problem and its remedy, in plain text."""

    key: str
    kind: str
    repair: bool
    arm: bool
    title: str
    description: str


def problem_view(hass: HomeAssistant, entry: ConfigEntry, problem: Problem) -> ProblemView:
    """Describe a problem and its remedy in plain text, in Home Assistant's language."""
    texts = _texts(hass, problem)
    # A repair with a fix has its words in the fix's first step.
    description = texts.get("description") or texts.get("fix_flow.step.confirm.description", "")
    placeholders = {"name": entry.title, **problem.placeholders}
    return ProblemView(
        key=problem.key,
        kind=problem.kind,
        repair=problem.repair,
        arm=problem.arm,
        title=texts.get("title", problem.kind).format_map(placeholders),
        description=description.format_map(placeholders),
    )


@callback
def async_follow_problems(hass: HomeAssistant, entry: ConfigEntry, portfolio: Portfolio) -> None:
    """Keep an entry's repairs in step with its portfolio's problems."""

    @callback
    def show(event: ProblemChange) -> None:
        problem, began = event
        view = problem_view(hass, entry, problem)
        if began is False:
            _LOGGER.info("Cleared: %s", view.title)
            ir.async_delete_issue(hass, DOMAIN, _issue_id(entry, problem))
            if problem.kind in REAUTH_KINDS:
                async_stop_asking_for_key(hass, entry)
            return
        if began:
            _LOGGER.warning("%s. %s", view.title, view.description)
        if problem.repair:
            async_raise_repair(hass, entry, problem)
        if problem.kind in REAUTH_KINDS:
            async_ask_for_key(hass, entry, {"problem": problem.kind, **problem.placeholders})

    async_clear_repairs(hass, entry)
    for problem in portfolio.problems.current:
        show(ProblemChange(problem, began=True))
    entry.async_on_unload(portfolio.events.on(ProblemChange, show))


@callback
def async_raise_repair(hass: HomeAssistant, entry: ConfigEntry, problem: Problem) -> None:
    """Raise a repair. It offers a fix if its translation has one."""
    placeholders = {key: escape_markdown(value) for key, value in problem.placeholders.items()}
    ir.async_create_issue(
        hass,
        DOMAIN,
        _issue_id(entry, problem),
        data={"entry_id": entry.entry_id, "kind": problem.kind, "subject": problem.subject},
        is_fixable=any(key.startswith("fix_flow.") for key in _texts(hass, problem)),
        severity=ir.IssueSeverity.ERROR,
        translation_key=problem.kind,
        translation_placeholders={"name": entry.title, **placeholders},
    )


@callback
def async_clear_repairs(hass: HomeAssistant, entry: ConfigEntry) -> None:
    """Remove all of an entry's repairs."""
    for domain, issue_id in list(ir.async_get(hass).issues):
        if domain == DOMAIN and issue_id.startswith(entry.entry_id):
            ir.async_delete_issue(hass, DOMAIN, issue_id)


def _issue_id(entry: ConfigEntry, problem: Problem) -> str:
    return f"{entry.entry_id}_{problem.key}"


def _texts(hass: HomeAssistant, problem: Problem) -> dict[str, str]:
    return cached_texts(hass, f"issues.{problem.kind}")


@callback
def async_ask_for_key(hass: HomeAssistant, entry: ConfigEntry, data: Mapping[str, Any]) -> None:
    """Prompt for the key of the provider in `data`, or without one for the exchange's."""
    provider = data.get(CONF_PROVIDER)
    if _prompts(hass, entry, provider):
        return
    name = f"{entry.title} ({provider})" if provider else entry.title
    context = ConfigFlowContext(title_placeholders={"name": name})
    if not any(entry.async_get_active_flows(hass, {SOURCE_REAUTH, SOURCE_RECONFIGURE})):
        entry.async_start_reauth(hass, context, dict(data))
        return
    # `async_start_reauth` does nothing while the entry has another prompt or form open.
    context |= {"source": SOURCE_REAUTH, "entry_id": entry.entry_id, "unique_id": entry.unique_id}
    flows = hass.config_entries.flow
    hass.async_create_task(flows.async_init(DOMAIN, context=context, data={**entry.data, **data}))


@callback
def async_stop_asking_for_key(
    hass: HomeAssistant, entry: ConfigEntry, provider: str | None = None
) -> None:
    """Withdraw the prompt for a provider's key, or without one for the exchange's."""
    for flow_id in _prompts(hass, entry, provider):
        hass.config_entries.flow.async_abort(flow_id)


@callback
def async_follow_key(hass: HomeAssistant, entry: ConfigEntry, event: KeyChecked) -> None:
    """Prompt for a provider's key while it is refused."""
    if event.accepted:
        async_stop_asking_for_key(hass, entry, event.provider)
    else:
        async_ask_for_key(hass, entry, {CONF_PROVIDER: event.provider, CONF_MODEL: event.model})


def _prompts(hass: HomeAssistant, entry: ConfigEntry, provider: str | None) -> list[str]:
    found = hass.config_entries.flow.async_progress_by_init_data_type(
        dict, lambda data: data.get(CONF_PROVIDER) == provider, include_uninitialized=True
    )
    return [
        flow["flow_id"]
        for flow in found
        if flow["context"].get("entry_id") == entry.entry_id
        and flow["context"].get("source") == SOURCE_REAUTH
    ]
