"""From conf/ and a user's overrides to typed settings. No other package sees Hydra."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]

CONF_DIR = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
"""galahad's YAML files: inside the package in a wheel, and beside it in a checkout."""
