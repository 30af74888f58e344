"""Where galahad's own YAML files are."""

import functools
import re
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).resolve().parents[1]

CONF_DIR = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
"""Inside the package when installed from a wheel, and beside it in a checkout."""


def foreign_targets(values: Any) -> list[str]:
    """Each `_target_` in a config that none of our own YAML files names.

    A prefix would prove nothing: galahad.workers.local.subprocess.Popen is a valid path.
    """
    if isinstance(values, list):
        return [target for value in values for target in foreign_targets(value)]
    if not isinstance(values, dict):
        return []
    own = [str(values["_target_"])] if "_target_" in values else []
    return [each for each in own if each not in _own_targets()] + foreign_targets(
        [*values.values()]
    )


@functools.cache
def _own_targets() -> set[str]:
    texts = (path.read_text(encoding="utf-8") for path in CONF_DIR.rglob("*.yaml"))
    return {target for text in texts for target in re.findall(r"_target_: (\S+)", text)}
