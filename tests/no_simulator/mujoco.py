"""Under `pytest --quick`, this is found before MuJoCo, in the tests and in what they start."""

import os
import traceback
from pathlib import Path

# A file as well as an error, since a run turns errors into rows, and a test may expect one.
Path(os.environ["GALAHAD_TEST_SIMULATOR_LOAD"]).write_text("".join(traceback.format_stack()))
raise ImportError("The real simulator can't be loaded under `pytest --quick`.")
