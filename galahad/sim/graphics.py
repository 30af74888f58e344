"""This process's GL context, or the reason why it can have none."""

import atexit
import functools
import os
import warnings
from typing import Any

from galahad.errors import InputError, describe
from galahad.gpus.backends import gl_backend
from galahad.tasks.libero_import import import_libero_envs


@functools.cache
def gl_context() -> Any:
    """This process's one GL context: a second would garble the frames of the first."""
    import_libero_envs()
    from OpenGL import GL
    from robosuite.utils.binding_utils import GLContext

    with warnings.catch_warnings(record=True) as warned:  # GLFW only warns of a failure.
        warnings.simplefilter("always")
        try:
            context = GLContext(max_width=640, max_height=480, device_id=-1)
            context.make_current()
        except InputError:
            raise
        except Exception as error:  # Each back end fails with errors of its own.
            raise _no_context(describe(error)) from error
    if not GL.glGetString(GL.GL_RENDERER):
        raise _no_context(str(warned[0].message) if warned else "The driver gave no reason.")
    atexit.register(context.free)  # Its destructor would run after its display is gone.
    return context


def _no_context(cause: str) -> InputError:
    message = f"No GL context with MUJOCO_GL={gl_backend()}: {cause}"
    if gl_backend() == "glx":
        message += (
            f"\nglx draws through an X server, and DISPLAY={os.environ.get('DISPLAY', '')!r}. "
            "Without a screen, unset MUJOCO_GL."
        )
    return InputError(message)
