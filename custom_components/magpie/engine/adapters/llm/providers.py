"""The providers that Magpie knows, and how users name their models."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
import json
import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ...model.llm import Effort, Model, Question
from ...model.web import endpoint


class Api(StrEnum):
    """The wire dialects, and the one that only Home Assistant can speak."""

    CHAT = "chat"
    RESPONSES = "responses"
    MESSAGES = "messages"
    GEMINI = "gemini"
    AI_TASK = "ai_task"


@dataclass(frozen=True, slots=True)
class Provider:
    """A provider's defaults and quirks. One with no `base_url` runs wherever the user says.

    The first of `apis` is the default. `thinkers` matches the models that take a reasoning
    effort, `all_or_none` those whose thinking can only be turned off, and `schemaless` those that
    know JSON mode but no schema. A model named in `presets` is sent as a preset. A provider that
    `cuts_prompts` may drop what exceeds the model's context, and answer as if nothing was missing.
    """

    apis: tuple[Api, ...]
    base_url: str = ""
    fast: str = ""
    deep: str = ""
    # Where a user makes a key.
    key_page: str = ""
    cap_field: str = "max_tokens"
    # Thinking spends the output cap, so it is far above the size of an answer.
    cap: int = 4_000
    thinkers: str = ""
    all_or_none: str = ""
    schemaless: str = ""
    presets: tuple[str, ...] = ()
    chat_style_format: bool = False
    cuts_prompts: bool = False
    extra: Mapping[str, Any] = field(default_factory=dict)

    @property
    def max_parallel(self) -> int:
        """Calls at once. A server at home works through them one by one."""
        if Api.AI_TASK in self.apis:
            return 4
        return 32 if self.base_url else 1

    @property
    def deadline(self) -> int:
        """Seconds for a whole answer."""
        return 120 if self.base_url else 300

    def effort(self, model: str, wanted: Effort | None) -> str | None:
        """Return the reasoning effort to ask for. Other models refuse the field.

        Only its owner knows whether a model on their own server takes one.
        """
        if self.thinkers and re.search(self.thinkers, model):
            return wanted or Effort.LOW
        if self.all_or_none and re.search(self.all_or_none, model):
            return "none" if wanted in (None, Effort.LOW) else None
        return None if self.base_url else wanted

    def takes_schema(self, model: str) -> bool:
        """Say whether a model can be held to a JSON Schema."""
        return not (self.schemaless and re.search(self.schemaless, model))

    def as_sent(self, model: str, question: Question) -> Question:
        """Return a question as a model gets it: one that takes no schema reads it in the prompt."""
        if self.takes_schema(model):
            return question
        shape = f"Your answer must fit this JSON Schema: {json.dumps(question.schema)}"
        return replace(question, system=f"{question.system}\n\n{shape}")


_CHAT = (Api.CHAT,)

PROVIDERS = {
    "gemini": Provider(
        (Api.GEMINI,),
        "https://generativelanguage.googleapis.com",
        "gemini-flash-lite-latest",
        "gemini-flash-latest",
        key_page="https://aistudio.google.com/app/apikey",
        thinkers=r"^gemini-([3-9]|.*latest)",
    ),
    "openai": Provider(
        (Api.CHAT, Api.RESPONSES),
        "https://api.openai.com/v1",
        "gpt-6-luna",
        "gpt-6.2-sol",
        key_page="https://platform.openai.com/api-keys",
        cap_field="max_completion_tokens",
        thinkers=r"^(gpt-[5-9]|o[0-9])(?!.*(chat|pro))",
    ),
    "anthropic": Provider(
        (Api.MESSAGES,),
        "https://api.anthropic.com/v1",
        "claude-haiku-5-5",
        "claude-sonnet-5-6",
        key_page="https://console.anthropic.com/settings/keys",
        thinkers=r"^claude-[a-z]+-[5-9]",
    ),
    "perplexity": Provider(
        (Api.RESPONSES,),
        "https://api.perplexity.ai/v1",
        "perplexity/sonar",
        "medium",
        key_page="https://www.perplexity.ai/account/api/keys",
        presets=("fast", "low", "medium", "high"),
        chat_style_format=True,
    ),
    "grok": Provider(
        _CHAT,
        "https://api.x.ai/v1",
        "grok-4.3",
        "grok-4.7",
        key_page="https://console.x.ai",
        thinkers=r"^grok-4\.[3-9]",
    ),
    "deepseek": Provider(
        _CHAT,
        "https://api.deepseek.com",
        "deepseek-flash",
        "deepseek-v4-pro",
        key_page="https://platform.deepseek.com/api_keys",
        cap=8_000,
        thinkers=".",
        schemaless=".",
    ),
    "openrouter": Provider(
        _CHAT,
        "https://openrouter.ai/api/v1",
        "~openai/gpt-luna-latest",
        "~anthropic/claude-sonnet-latest",
        key_page="https://openrouter.ai/keys",
        # With `require_parameters`, an effort leaves a model that takes none without an upstream.
        thinkers=r"^~?(openai/(gpt-([5-9]|oss|[a-z]+-latest)|o[0-9])(?!.*(chat|pro))"
        r"|anthropic/claude-[a-z]+-([5-9]|latest)|google/gemini-([3-9]|.*latest)"
        r"|x-ai/grok-(4\.[3-9]|latest)|deepseek/deepseek-(v[4-9]|flash)|qwen/qwen3\.8)",
        cuts_prompts=True,
        # Or it may pick an upstream that drops the schema.
        extra={"provider": {"require_parameters": True}},
    ),
    "groq": Provider(
        _CHAT,
        "https://api.groq.com/openai/v1",
        "openai/gpt-oss-20b",
        "openai/gpt-oss-120b",
        key_page="https://console.groq.com/keys",
        cap_field="max_completion_tokens",
        # The free plan counts the cap against its 8,000 tokens a minute.
        cap=1_500,
        thinkers=r"gpt-oss|qwen3\.8",
        all_or_none="qwen3",
        schemaless=r"^(?!.*(gpt-oss|qwen3\.8))",
    ),
    "cerebras": Provider(
        _CHAT,
        "https://api.cerebras.ai/v1",
        "gpt-oss-120b",
        "qwen-3.8-27b",
        key_page="https://cloud.cerebras.ai",
        cap_field="max_completion_tokens",
        thinkers=r"gpt-oss|qwen-3\.8",
    ),
    "ollama": Provider(_CHAT, cuts_prompts=True),
    "openai_compatible": Provider((Api.CHAT, Api.RESPONSES, Api.MESSAGES), cuts_prompts=True),
    "ai_task": Provider((Api.AI_TASK,)),
}


@dataclass(frozen=True, slots=True)
class Access:
    """What the user entered for one provider. `name` tells two of one kind apart."""

    provider: str
    api_key: str = field(default="", repr=False)
    base_url: str = ""
    max_parallel: int | None = None
    api: Api | None = None
    name: str = ""

    @property
    def url(self) -> str:
        """Where its requests go. Ollama's own docs give its address without the path."""
        built_in = PROVIDERS[self.provider].base_url
        url = (self.base_url or endpoint(self.provider, built_in)).rstrip("/")
        return f"{url}/v1" if self.provider == "ollama" and not urlsplit(url).path else url

    @property
    def speaks(self) -> Api:
        """The dialect to use."""
        return self.api or PROVIDERS[self.provider].apis[0]

    @property
    def calls_at_once(self) -> int:
        """How many calls it may have under way."""
        return self.max_parallel or PROVIDERS[self.provider].max_parallel

    def runs_at_home(self, *models: str) -> bool:
        """Say whether a model, under all its names, is known to run on the user's own server.

        Ollama passes its cloud models on. Any other server may be a gateway to paid ones.
        """
        hosted = re.search(r"[/.]ollama\.com\b", self.base_url, re.IGNORECASE)
        cloud = any(model.lower().endswith(("-cloud", ":cloud")) for model in models)
        return self.provider == "ollama" and not (hosted or cloud)


_ROUTING_OR_DATE = re.compile(r":(free|nitro|floor|latest)$|-20\d\d-?\d\d-?\d\d$")


class Choice(NamedTuple):
    """A model at one of the portfolio's providers."""

    provider: str
    model: str

    @classmethod
    def of(cls, model: Model) -> Choice:
        """Return the choice that names a model."""
        return cls(model.spec.connection, model.label)

    def __str__(self) -> str:
        return f"{self.provider}@{self.model}"


def choice_named(text: str, usual: str, providers: Collection[str] = ()) -> Choice:
    """Read `provider@model`, or a bare model of the `usual` provider, which may contain an @."""
    provider, at, model = text.partition("@")
    if at and (provider in providers or provider in PROVIDERS):
        return Choice(provider, model)
    return Choice(usual, text)


def identity(model: str) -> str:
    """Return a name without what gateways add: `anthropic/Claude-5.6:free` is `claude-5-6`."""
    name = _ROUTING_OR_DATE.sub("", model.lower().rpartition("/")[2])
    return re.sub(r"[.:_]", "-", name)
