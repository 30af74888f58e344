"""Where galahad's own YAML files are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

CONF_DIR = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
"""Inside the package when installed from a wheel, and beside it in a checkout."""
