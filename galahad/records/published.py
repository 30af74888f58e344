"""A checkpoint's published evaluation: `policy.published` in its option, and so in a manifest."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field


class Published(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    source: str
    """Where the recipe and the scores are given."""
    path: str
    overrides: dict[str, Any] = {}
    """The recipe's changes to the checkpoint's config.json."""
    env: dict[str, Any] = {}
    """The recipe's changes to `env=lerobot`."""
    success: dict[str, Annotated[float, Field(ge=0, le=100)]] = {}
    """Percent, by suite."""
    trials: int | None = None
    """Episodes for each task behind those scores, if the source says."""
    remark: str | None = None
    tried: bool = False
    """Whether galahad's authors have run the real weights with this option."""
