"""The settings of conf/verifier/blind.yaml."""

import yaml

from galahad.config import CONF_DIR
from galahad.verifiers.checks import Crop, Gates

VALUES = yaml.safe_load((CONF_DIR / "verifier/blind.yaml").read_text())
GATES, CROP = Gates(**VALUES["gates"]), Crop(**VALUES["crop"])


def endpoint(url):
    """The overrides that point a verifier at a test's server."""
    backend = {"base_url": url, "model": "scripted", "retries": 0}
    return [f"verifier.backend.{key}={value}" for key, value in backend.items()]
