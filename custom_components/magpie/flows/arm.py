"""The forms that add or change an arm, and that read a pasted list such as `trend:rule:ema50`."""

from collections.abc import Collection, Iterable, Mapping
from itertools import count
import re
from typing import Any

from homeassistant.config_entries import SOURCE_USER, ConfigSubentryFlow, SubentryFlowResult
from homeassistant.const import CONF_MODEL, CONF_NAME
from homeassistant.helpers.selector import TextSelector, TextSelectorConfig
import probatio

from ..const import (
    CONF_DECIDER,
    CONF_DEEP_MODEL,
    CONF_INHERITED,
    CONF_INSTRUCTIONS,
    CONF_PROVIDER,
    CONF_SPAN,
    CONF_STRATEGY,
    LLM,
    RULES,
    SUBENTRY_ARM,
)
from ..engine.accounting.trader import Role
from ..engine.adapters.llm.pricing import Cost
from ..engine.adapters.llm.providers import identity
from ..engine.data.candles import DEPTH
from ..engine.model.jobs import side_by_side
from ..engine.model.strategy import Strategy
from ..engine.strategies.catalog import needs_model
from ..engine.strategies.ema import Ema
from ..traders import with_decider
from .fields import (
    FormError,
    async_check_fit,
    async_check_strategy,
    async_form,
    async_strategy_selector,
    dropdown,
)
from .models import ModelCatalog, instructions_field, read_instructions
from .saving import add_subentry

CONF_ARMS = "arms"
MAX_ARMS = 30
MAX_NAME = 40


def unused_name(name: str, taken: Iterable[str]) -> str:
    """Return a name for an arm, with a number after it if it is taken in any case."""
    folded = set(map(str.casefold, taken))
    names = (name if n == 1 else f"{name[: MAX_NAME - 3]} {n}" for n in count(1))
    return next(each for each in names if each.casefold() not in folded)


class ArmFlow(ConfigSubentryFlow):
    """Names an arm and says who decides for it. One that asks a model is tested first."""

    _name: str
    _data: dict[str, Any]
    _strategy: Strategy

    async def async_step_user(self, user_input: dict[str, Any] | None = None) -> SubentryFlowResult:
        """Add one arm, or several."""
        return self.async_show_menu(step_id="user", menu_options=["arm", "paste"])

    async def async_step_reconfigure(
        self, user_input: dict[str, Any] | None = None
    ) -> SubentryFlowResult:
        """Change an arm. Its books and its history stay."""
        return await self.async_step_arm()

    async def async_step_arm(self, user_input: dict[str, Any] | None = None) -> SubentryFlowResult:
        """Name the arm, and choose its decider and strategy."""
        providers, before = list(self._catalog().providers), self._before()

        async def submit(answers: dict[str, Any]) -> SubentryFlowResult:
            others = [name for name in self._arms() if name != before.get(CONF_NAME)]
            self._name = self._checked_name(answers[CONF_NAME], others, CONF_NAME)
            self._data = {
                key: answers[key] for key in (CONF_DECIDER, CONF_STRATEGY) if key in answers
            }
            if CONF_SPAN in before and answers[CONF_DECIDER] == before[CONF_DECIDER]:
                self._data[CONF_SPAN] = before[CONF_SPAN]
            if CONF_INHERITED in before and answers.get(CONF_STRATEGY) == before[CONF_STRATEGY]:
                self._data[CONF_INHERITED] = True
            self._strategy = await self._async_strategy(self._data)
            if not needs_model(self._strategy):
                return self._finish()
            if CONF_PROVIDER not in answers:
                raise FormError("provider_needed")
            self._data[CONF_PROVIDER] = answers[CONF_PROVIDER]
            return await self.async_step_model()

        fields: dict[Any, Any] = {
            probatio.Required(CONF_NAME): str,
            probatio.Required(CONF_DECIDER, default=LLM): dropdown([LLM, *RULES], "decider"),
        }
        if providers:
            # The newest, since an arm on the brain's own model would only stand aside.
            fields[probatio.Optional(CONF_PROVIDER, default=providers[-1])] = dropdown(
                providers, "provider"
            )
        fields[probatio.Optional(CONF_STRATEGY)] = await async_strategy_selector(self.hass)
        return await async_form(self, "arm", fields, user_input, submit, suggested=before)

    async def async_step_model(
        self, user_input: dict[str, Any] | None = None
    ) -> SubentryFlowResult:
        """Name the arm's models, and test them."""
        catalog, provider, before = self._catalog(), self._data[CONF_PROVIDER], self._before()

        async def submit(answers: dict[str, Any]) -> SubentryFlowResult:
            instructions = read_instructions(answers)
            self._data |= await catalog.async_read(provider, answers)
            cost = catalog.expected(self._strategy, catalog.as_arm(self._data | instructions))
            await catalog.async_test_models(self._data)
            self._data |= instructions
            if await self._async_repeats_brain(self._data):
                return self._finish("stands_aside")
            return self._finish("with_model", catalog.cost_texts(cost))

        shown = self._data | {CONF_MODEL: catalog.usual_model(provider)} | read_instructions(before)
        usual = ""
        if before.get(CONF_PROVIDER) == provider:
            shown |= before
        elif CONF_INSTRUCTIONS not in shown and self._like_brain(shown):
            shown[CONF_MODEL] = usual = catalog.second_model(provider)
        cost = catalog.preview(self._strategy, catalog.as_arm(shown | (user_input or {})))
        fields = await catalog.async_fields(provider, usual) | instructions_field(self._strategy)
        return await async_form(
            self, "model", fields, user_input, submit, suggested=shown, placeholders=cost
        )

    async def async_step_paste(
        self, user_input: dict[str, Any] | None = None
    ) -> SubentryFlowResult:
        """Add every arm of a list, or none. One that is already there as written is skipped."""

        async def submit(answers: dict[str, Any]) -> SubentryFlowResult:
            catalog, present, cost = self._catalog(), self._arms(), Cost()
            new: dict[str, dict[str, Any]] = {}
            for name, data in _read_arms(answers[CONF_ARMS], catalog):
                if present.get(name) != data:
                    new[self._checked_name(name, [*present, *new], CONF_ARMS)] = data
                    if not await self._async_repeats_brain(data):
                        strategy = await self._async_strategy(data)
                        cost += catalog.expected(strategy, catalog.as_arm(data))
            models = {(d[CONF_PROVIDER], d[CONF_MODEL]) for d in new.values() if CONF_MODEL in d}
            await side_by_side([catalog.async_test(*model) for model in sorted(models)])
            for name, data in new.items():
                add_subentry(self.hass, self._get_entry(), SUBENTRY_ARM, name, data)
            texts = catalog.cost_texts(cost) | {"count": str(len(new))}
            return self.async_abort(reason="arms_added", description_placeholders=texts)

        fields = {probatio.Required(CONF_ARMS): TextSelector(TextSelectorConfig(multiline=True))}
        return await async_form(self, "paste", fields, user_input, submit)

    def _catalog(self) -> ModelCatalog:
        return ModelCatalog.of(self.hass, self._get_entry())

    def _arms(self) -> dict[str, Mapping[str, Any]]:
        return {
            arm.title: arm.data for arm in self._get_entry().get_subentries_of_type(SUBENTRY_ARM)
        }

    def _before(self) -> dict[str, Any]:
        if self.source == SOURCE_USER:
            return {}
        arm = self._get_reconfigure_subentry()
        return {CONF_NAME: arm.title, **arm.data}

    def _checked_name(self, text: str, others: Collection[str], field: str) -> str:
        """Return a name that the diary and the leaderboard cannot take for another trader's."""
        name = text.strip()
        if not (0 < len(name) <= MAX_NAME and name.isprintable()):
            raise FormError("bad_name", str(MAX_NAME), field)
        taken = (*others, self._get_entry().title, Role.BRAIN, Role.HODLER)
        if name.casefold() in map(str.casefold, taken):
            raise FormError("name_taken", name, field)
        if len(others) >= MAX_ARMS:
            raise FormError("arm_count", str(MAX_ARMS))
        return name

    async def _async_strategy(self, data: Mapping[str, Any]) -> Strategy:
        entry = self._get_entry()
        strategy = await async_check_strategy(self.hass, {**entry.options, **data}[CONF_STRATEGY])
        await async_check_fit(self.hass, strategy, {**entry.data, **entry.options})
        return with_decider(strategy, data)

    def _like_brain(self, data: Mapping[str, Any]) -> bool:
        """Say whether an arm names the brain's model, and no other strategy."""
        brain = self._get_entry().options
        return (
            CONF_MODEL in data
            and CONF_MODEL in brain
            and identity(data[CONF_MODEL]) == identity(brain[CONF_MODEL])
            and data.get(CONF_STRATEGY) in (None, brain[CONF_STRATEGY])
        )

    async def _async_repeats_brain(self, data: Mapping[str, Any]) -> bool:
        """Say whether an arm would also have the brain's prompt, and so stand aside."""
        if not self._like_brain(data):
            return False
        brain, arm = self._get_entry().options, self._catalog().as_arm(data)
        return await self._async_strategy(arm) == await self._async_strategy(brain)

    def _finish(
        self, note: str | None = None, cost: Mapping[str, str] | None = None
    ) -> SubentryFlowResult:
        if self.source == SOURCE_USER:
            return self.async_create_entry(
                title=self._name,
                data=self._data,
                description=note,
                description_placeholders=cost,
            )
        entry, arm = self._get_entry(), self._get_reconfigure_subentry()
        self.hass.config_entries.async_update_subentry(
            entry, arm, title=self._name, data=self._data
        )
        reason = "model_changed" if cost else note or "reconfigure_successful"
        return self.async_abort(reason=reason, description_placeholders=cost)


def _read_arms(text: str, catalog: ModelCatalog) -> list[tuple[str, dict[str, Any]]]:
    """Return each arm's name and data from a list such as `trend:rule:ema50,fast:llm:groq`.

    Raises FormError for the first at fault.
    """
    items = [item.strip() for item in re.split(r"[,\n]", text) if item.strip()]
    if not 1 <= len(items) <= MAX_ARMS:
        raise FormError("arm_count", str(MAX_ARMS))
    arms = []
    for item in items:
        # A model's name may hold colons of its own.
        match [part.strip() for part in item.split(":", 2)]:
            case [name, "rule", rule] if data := _rule(rule):
                arms.append((name, data))
            case [name, "llm", model] if model:
                arms.append((name, _model(model, catalog)))
            case _:
                raise FormError("bad_arm", item[:80], CONF_ARMS)
    return arms


def _rule(rule: str) -> dict[str, Any] | None:
    if rule in RULES:
        return {CONF_DECIDER: rule}
    if (match := re.fullmatch(r"ema([0-9]{1,3})", rule)) and 2 <= (span := int(match[1])) <= DEPTH:
        return {CONF_DECIDER: "ema"} | ({} if span == Ema().span else {CONF_SPAN: span})
    return None


def _model(text: str, catalog: ModelCatalog) -> dict[str, Any]:
    provider, _, model = text.partition("@")
    if provider not in catalog.providers:
        raise FormError("provider_missing", provider[:80], CONF_ARMS)
    model = model or catalog.usual_model(provider)
    catalog.check(model, provider, CONF_ARMS)
    return {CONF_DECIDER: LLM, CONF_PROVIDER: provider, CONF_MODEL: model, CONF_DEEP_MODEL: ""}
