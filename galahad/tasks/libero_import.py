"""Import LIBERO's environments without the side effects of robosuite's first import."""

import importlib
import os
import sys
from types import ModuleType

from galahad.errors import InputError, describe
from galahad.tasks.installation import check_installation

GL_PACKAGES = "libegl1 libegl-mesa0 libgl1-mesa-dri libgl1 libglib2.0-0"


def gl_backend() -> str:
    """MuJoCo's GL back end: the user's MUJOCO_GL, or the one that needs no screen."""
    return os.environ.setdefault("MUJOCO_GL", "cgl" if sys.platform == "darwin" else "egl")


def import_libero_envs() -> ModuleType:
    """`libero.libero.envs`, unmodified. For workers: it loads GL, and may set MUJOCO_GL."""
    check_installation()
    backend = gl_backend()
    # Without private macros, robosuite prints warnings and opens /tmp/robosuite.log, which fails
    # where another user owns that file. A user's own macros could also change the physics.
    sys.modules.setdefault("robosuite.macros_private", ModuleType("robosuite.macros_private"))
    try:
        return importlib.import_module("libero.libero.envs")
    except (ImportError, AttributeError, OSError, RuntimeError) as error:
        raise InputError(
            f"LIBERO can't be imported with MUJOCO_GL={backend}: {describe(error)}\n"
            f"If GL libraries are missing, run: sudo apt-get install -y {GL_PACKAGES}"
        ) from error
