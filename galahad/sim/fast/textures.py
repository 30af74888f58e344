"""Hand textures to GL one at a time, so that GL alone keeps a copy, and only one for all worlds."""

import ctypes
import weakref
from contextlib import AbstractContextManager
from pathlib import Path

import mujoco
import numpy as np
from PIL import Image

from galahad.records.hashing import hash_file, hash_value
from galahad.sim.fast.scenery import SHOWN_GROUPS
from galahad.sim.textures import replacing, upload

_gl_names: dict[str, int] = {}
"""The textures that this process's GL context holds, by `_key`."""
_users: "weakref.WeakSet[Textures]" = weakref.WeakSet()


class Textures:
    """A scene's textures, for a `context` that was made of a `model` in which they are stubs."""

    def __init__(
        self, textures: list[dict[str, str]], model: mujoco.MjModel, context: mujoco.MjrContext
    ) -> None:
        from OpenGL import GL

        self._context = context
        self._keys = {index: _key(textures[index]) for index in _in_use(model)}
        _users.add(self)
        # Not sooner, since a worker's next task mostly has the textures of its last.
        for key in _gl_names.keys() - {key for user in _users for key in user._keys.values()}:
            GL.glDeleteTextures([_gl_names.pop(key)])
        # Decoding takes several times a texture's size, so the largest go while there is most room.
        for index in sorted(self._keys, key=lambda index: -_pixels(textures[index])):
            if self._keys[index] not in _gl_names:
                _return_freed_memory()
                file = textures[index].get("file")
                content = Path(file).read_bytes() if file else b""
                _gl_names[self._keys[index]] = upload(context, index, textures[index], content)
        _return_freed_memory()

    def in_place(self) -> AbstractContextManager[None]:
        return replacing(self._context, {i: _gl_names[key] for i, key in self._keys.items()})


def _key(texture: dict[str, str]) -> str:
    """All that a texture's pixels follow from."""
    settings = {key: value for key, value in texture.items() if key != "name"}
    files = [hash_file(Path(value)) for key, value in texture.items() if key.startswith("file")]
    return hash_value([settings, files])


def _return_freed_memory() -> None:
    """glibc would keep tens of megabytes of freed buffers. Other C libraries lack this call."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _in_use(model: mujoco.MjModel) -> list[int]:
    shown = model.geom_matid[np.isin(model.geom_group, SHOWN_GROUPS)]
    materials = np.concatenate([shown, model.site_matid])
    on_a_shape = np.isin(np.arange(model.ntex), model.mat_texid[materials[materials >= 0]])
    is_sky = model.tex_type == mujoco.mjtTexture.mjTEXTURE_SKYBOX
    return np.flatnonzero(on_a_shape | is_sky).tolist()


def _pixels(texture: dict[str, str]) -> int:
    if "file" not in texture:
        return 0
    with Image.open(texture["file"]) as image:
        return image.width * image.height
