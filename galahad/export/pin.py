"""A pin as it is published: with no path, host, name or secret of its author's."""

from pathlib import Path
from typing import Any

from galahad.config.trust import is_shipped
from galahad.export.scrubber import Scrubber
from galahad.records.pin import as_text, pin_of


def public_pin(*folders: Path, scrubber: Scrubber | None = None) -> str:
    """The pin's text. A private setting becomes one name, for which `reproduce` takes a value."""
    values = pin_of(*folders).model_dump(mode="json")
    scrubber = scrubber or Scrubber()
    scrubber.learn([{"config": job["config"], "swept": job["swept"]} for job in values["jobs"]])
    for job in values["jobs"]:
        job["config"] = _config(job["config"], "", scrubber)
        job["environment"] = _without_private(job["environment"], scrubber)
        job |= scrubber.value({key: job[key] for key in ("swept", "episodes")})
    return as_text(values | {"tasks": scrubber.value(values["tasks"])})


def _config(value: Any, key: str, scrubber: Scrubber) -> Any:
    if is_shipped(key, value) or key == "choices":
        return value
    if key == "wandb":
        return scrubber.value(value, key)
    if isinstance(value, dict):
        return {k: _config(v, f"{key}.{k}".lstrip("."), scrubber) for k, v in value.items()}
    if isinstance(value, list):
        return [_config(each, key, scrubber) for each in value]
    return scrubber.whole(value, key.rpartition(".")[2])


def _without_private(record: dict[str, Any], scrubber: Scrubber) -> dict[str, Any]:
    """A name in its place would pass for a difference, while an absent key is only unchecked."""
    kept = {}
    for key, value in record.items():
        clean = _without_private(value, scrubber) if isinstance(value, dict) else value
        # A package's version can look like an address. Revisions have a list of `versions` too.
        if key == "versions" and isinstance(value, dict):
            kept[key] = {name: each for name, each in value.items() if scrubber.text(name) == name}
        elif scrubber.value({key: clean}) == {key: clean}:
            kept[key] = clean
    return kept
