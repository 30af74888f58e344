"""Import LIBERO's environments without the side effects of robosuite's first import."""

import importlib
import os
import re
import sys
from types import ModuleType

from galahad.errors import InputError, describe
from galahad.gpus import EGL_VARIABLE, GL_PACKAGES, gl_backend, install, open_display
from galahad.tasks.installation import check_installation


def import_libero_envs() -> ModuleType:
    """`libero.libero.envs`, unmodified but for the choice of a GPU to draw on.

    For workers: it loads GL, and may set MUJOCO_GL.
    """
    check_installation()
    backend = gl_backend()
    # Without private macros, robosuite prints warnings and opens /tmp/robosuite.log, which fails
    # where another user owns that file. A user's own macros could also change the physics.
    sys.modules.setdefault("robosuite.macros_private", ModuleType("robosuite.macros_private"))
    # robosuite asserts that EGL's number for the GPU is a part of the text of CUDA_VISIBLE_DEVICES.
    hidden = {EGL_VARIABLE: os.environ.pop(EGL_VARIABLE)} if EGL_VARIABLE in os.environ else {}
    try:
        envs = importlib.import_module("libero.libero.envs")
    except (ImportError, AttributeError, OSError, RuntimeError) as error:
        message = f"LIBERO can't be imported with MUJOCO_GL={backend}: {describe(error)}"
        if re.search(r"GL|\be?gl[A-Z]|libg(lib|thread)", str(error)):
            message += f"\nIf GL libraries are missing, {install(GL_PACKAGES)}"
        raise InputError(message) from error
    finally:
        os.environ.update(hidden)
    if contexts := sys.modules.get("robosuite.renderers.context.egl_context"):
        vars(contexts)["create_initialized_egl_device_display"] = open_display
    return envs
