"""The Python API. The command line calls the same functions."""

import importlib
import random

# As it loads, rich draws from Python's global generator, which is the caller's.
_state = random.getstate()
importlib.import_module("rich.style")
random.setstate(_state)
