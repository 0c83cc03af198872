"""The shape that every form's step has."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from homeassistant.data_entry_flow import FlowHandler, FlowResult
import probatio

from .fields import FormError


async def async_form[Result: FlowResult[Any, Any]](
    flow: FlowHandler[Any, Result, Any],
    step_id: str,
    fields: Mapping[Any, Any],
    user_input: dict[str, Any] | None,
    submit: Callable[[dict[str, Any]], Awaitable[Result]],
    *,
    suggested: Mapping[str, Any] | None = None,
    placeholders: Mapping[str, str] | None = None,
    last_step: bool | None = None,
) -> Result:
    """Show a form, or submit it. After a FormError it comes back as the user filled it in.

    With `last_step` false, its button says Next.
    """
    errors, texts = {}, {"detail": "", **(placeholders or {})}
    if user_input is not None:
        try:
            return await submit(user_input)
        except FormError as error:
            errors = error.errors
            texts |= error.placeholders
    schema = flow.add_suggested_values_to_schema(probatio.Schema(fields), user_input or suggested)
    return flow.async_show_form(
        step_id=step_id,
        data_schema=schema,
        errors=errors,
        description_placeholders=texts,
        last_step=last_step,
    )
