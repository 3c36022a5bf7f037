"""Model endpoints, and the judge that may use one."""

from typing import Literal, Self

from pydantic import Field, model_validator

from flipwatch.model.base import Spec


class Endpoint(Spec):
    url: str | None = None
    """The base URL, such as http://localhost:8000/v1. By default the API's own."""
    api: Literal["openai", "anthropic"] = "openai"
    key_env: str | None = None
    """The variable that holds the key."""
    temperature: float | None = Field(default=None, ge=0)
    max_tokens: int | None = Field(default=None, ge=1)


class JudgeSpec(Endpoint):
    """A model behind an endpoint, or one of the suite's agents."""

    model: str | None = None
    agent: str | None = None
    timeout: float = Field(default=120, gt=0)

    @model_validator(mode="after")
    def _names_a_judge(self) -> Self:
        if not self.model and not self.agent:
            raise ValueError("a judge needs a `model` or an `agent`")
        return self
