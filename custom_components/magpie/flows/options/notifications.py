"""Options for where notifications go, and which are sent."""

from typing import Any

from homeassistant.config_entries import ConfigFlowResult
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.selector import (
    BooleanSelector,
    SelectOptionDict,
    SelectSelector,
    SelectSelectorConfig,
    SelectSelectorMode,
    TimeSelector,
)
import probatio

from ...engine.model.text import clipped
from ...notifications.message import (
    CONF_DIGEST_TIME,
    CONF_KINDS,
    CONF_SHORT_TARGETS,
    CONF_TARGETS,
    DEFAULT_DIGEST_TIME,
    MessageKind,
    switched_on,
)
from ...notifications.queue import TEST, async_get_queue
from ...notifications.targets import NotifyTarget, available_targets, targets_in
from ..fields import FormError, async_form
from .section import Section

MAX_TARGETS = 50
MAX_TARGET_LENGTH = 255
SEND_TEST = "send_test"

_LISTS = CONF_TARGETS, CONF_SHORT_TARGETS
_KINDS = SelectSelector(
    SelectSelectorConfig(
        options=list(map(str, MessageKind)),
        multiple=True,
        mode=SelectSelectorMode.LIST,
        translation_key="notify_kind",
    )
)


class NotificationOptions(Section):
    """Targets, kinds and the digest's time."""

    async def async_step_notifications(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Show the page."""
        options = self.config_entry.options
        offered = list(map(self._target_option, available_targets(self.hass)))
        targets = SelectSelector(
            SelectSelectorConfig(options=offered, multiple=True, custom_value=True)
        )
        digest_time = options.get(CONF_DIGEST_TIME, DEFAULT_DIGEST_TIME)
        fields: dict[Any, Any] = {
            **{probatio.Optional(key): targets for key in _LISTS},
            probatio.Required(CONF_KINDS, default=switched_on(self.config_entry)): _KINDS,
            probatio.Required(CONF_DIGEST_TIME, default=digest_time): TimeSelector(),
            probatio.Required(SEND_TEST, default=False): BooleanSelector(),
        }
        return await async_form(
            self, "notifications", fields, user_input, self._submit_notifications, suggested=options
        )

    def _target_option(self, name: str) -> SelectOptionDict:
        """Label an entity with the name that the user knows it by. An action has none."""
        state = self.hass.states.get(name)
        return SelectOptionDict(value=name, label=f"{state.name} ({name})" if state else name)

    async def _submit_notifications(self, answers: dict[str, Any]) -> ConfigFlowResult:
        for field in _LISTS:
            self._check_targets(field, answers.get(field, []))
        if answers[SEND_TEST]:
            if not (targets := targets_in(answers)):
                raise FormError("no_targets", field=CONF_TARGETS)
            queue = await async_get_queue(self.hass, self.config_entry)
            if failures := await queue.async_send_now(TEST, targets):
                raise FormError("test_failed", failures)
        chosen = {key: value for key, value in answers.items() if key != SEND_TEST}
        digest_time = cv.time(answers[CONF_DIGEST_TIME]).isoformat()
        return self.save(chosen | {CONF_DIGEST_TIME: digest_time}, _LISTS)

    def _check_targets(self, field: str, texts: list[str]) -> None:
        if len(texts) > MAX_TARGETS:
            raise FormError("too_many_targets", str(MAX_TARGETS), field)
        # One whose integration is down for now must not keep the page from being saved.
        saved = self.config_entry.options.get(field, ())
        for text in texts:
            known = text in saved or NotifyTarget.parse(text).exists(self.hass)
            if not known or len(text) > MAX_TARGET_LENGTH:
                raise FormError("unknown_target", clipped(text, 60), field)
