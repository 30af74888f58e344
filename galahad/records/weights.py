"""What a manifest says of a policy's weights, and of their published evaluation.

Only a declaration shows that two policies have the same weights.
"""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from galahad.records.migration import is_partial_hash
from galahad.records.schema import Manifest

IN_MEMORY = "galahad.policies.in_memory.InMemory"
STATED = "stated:"
"""Begins `serving.weights` where an object has a fingerprint."""
UNKNOWN = "unknown:"
"""Begins `serving.weights` where it has none."""
DECLARING = ("path", "file", "weights", "checkpoint")
"""The arguments of a user's class whose files are hashed, into `versions`."""
UNDECLARED = "undeclared"
"""In `versions`, for any other argument that names a file or a folder."""


def are_declared(manifest: Manifest) -> bool:
    """Whether the manifest identifies the weights, so that others would give another one."""
    option, serving = manifest.config["policy"], manifest.serving
    if option["_target_"] == IN_MEMORY:
        return not is_unverifiable(serving.get("weights"))
    if "protocol" in serving:
        return _served_weights(serving) is not None
    if option["_target_"].startswith("galahad.") or "weights" in serving:
        return True  # Our own options hash whatever they load.
    own = {key: value for key, value in manifest.versions.items() if key.startswith("policy.")}
    has_files = any(name in option and f"policy.{name}" in own for name in DECLARING)
    return "policy.fingerprint" in own or (has_files and UNDECLARED not in own.values())


def is_unverifiable(weights: object) -> bool:
    """Whether an object's `serving.weights` could be the same for other weights."""
    return weights is None or str(weights).startswith(UNKNOWN) or is_partial_hash(weights)


def _served_weights(serving: Mapping[str, Any]) -> object:
    """The weights that `galahad serve` reported for its policy; None for any other server."""
    own = (serving.get("server") or {}).get("serving")
    return own.get("weights") if isinstance(own, Mapping) else None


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
