"""Render, on demand, the moment at which LIBERO would have rendered."""

import atexit
import functools
import os
import warnings
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from galahad.errors import InputError, describe, unknown
from galahad.gpus import gl_backend
from galahad.records.perturbation import UNPERTURBED, Lighting, Perturbation, TextureBlend
from galahad.sim.textures import blended, replacing, textures_of
from galahad.sim.world import CAMERAS, Calibration
from galahad.tasks.installation import import_libero_envs

POSE_FIELDS = (
    *("qpos", "xpos", "xquat", "xmat", "xipos", "ximat"),
    *("geom_xpos", "geom_xmat", "site_xpos", "site_xmat"),
    *("cam_xpos", "cam_xmat", "light_xpos", "light_xdir"),
)
MAX_SCENE_GEOMS = 1000  # As in robosuite.

_context_makers: set[int] = set()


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
    _context_makers.add(os.getpid())
    return context


def has_inherited_context() -> bool:
    """Whether this process is a fork of one that had drawn. GL's own threads don't survive that."""
    return bool(_context_makers - {os.getpid()})


def _no_context(cause: str) -> InputError:
    message = f"No GL context with MUJOCO_GL={gl_backend()}: {cause}"
    if gl_backend() == "glx":
        message += (
            f"\nglx draws through an X server, and DISPLAY={os.environ.get('DISPLAY', '')!r}. "
            "Without a screen, unset MUJOCO_GL."
        )
    return InputError(message)


@dataclass(frozen=True)
class RenderState:
    """The poses and colours that a frame depends on, copied when LIBERO would have rendered."""

    poses: dict[str, np.ndarray]
    site_rgba: np.ndarray  # A stove that is on shows its burner's site.
    perturbation: Perturbation = UNPERTURBED
    """For its light and textures. A moved camera is in `poses`."""

    @classmethod
    def capture(cls, model: mujoco.MjModel, data: mujoco.MjData) -> "RenderState":
        poses = {field: getattr(data, field).copy() for field in POSE_FIELDS}
        return cls(poses, model.site_rgba.copy())


def camera_id(model: mujoco.MjModel, camera: str) -> int:
    if camera not in CAMERAS:
        raise unknown("camera", camera, CAMERAS)
    return int(model.camera(CAMERAS[camera]).id)


def calibrate(model: mujoco.MjModel, state: RenderState, camera: str, size: int) -> Calibration:
    index = camera_id(model, camera)
    focal = size / 2 / np.tan(np.radians(model.cam_fovy[index]) / 2)
    center = (size - 1) / 2
    pose = np.eye(4)
    # MuJoCo's camera looks along -z, with y up.
    pose[:3, :3] = state.poses["cam_xmat"][index].reshape(3, 3) * [1, -1, -1]
    pose[:3, 3] = state.poses["cam_xpos"][index]
    return Calibration(np.array([[focal, 0, center], [0, focal, center], [0, 0, 1]]), pose)


class Renderer:
    """MuJoCo's renderer with robosuite's settings, for one model. Frames are bottom row first."""

    def __init__(self, model: mujoco.MjModel, xml: str) -> None:
        self._model = model
        self._own_textures = textures_of(xml)
        self._blends: tuple[TextureBlend, ...] = ()
        self._data = mujoco.MjData(model)
        self._scene = mujoco.MjvScene(model, maxgeom=MAX_SCENE_GEOMS)
        self._options = mujoco.MjvOption()
        self._options.geomgroup[0] = 0  # Collision shapes.
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        gl_context().make_current()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_150)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

    def rgb(self, state: RenderState, camera: str, size: int) -> np.ndarray:
        self._pose(state, camera)
        return self._draw(size)[0]

    def depth(self, state: RenderState, camera: str, size: int) -> np.ndarray:
        self._pose(state, camera)
        buffer = self._draw(size, with_depth=True)[1]
        extent, clip = self._model.stat.extent, self._model.vis.map
        near, far = clip.znear * extent, clip.zfar * extent
        return (near / (1 - buffer.astype(np.float64) * (1 - near / far))).astype(np.float32)

    def geom_ids(self, state: RenderState, camera: str, size: int) -> np.ndarray:
        """(size, size) id of the model's geom at each pixel, or -1."""
        # An invisible site would be drawn solid here, and hide what lies inside it.
        self._pose(state, camera, with_sites=False)
        flags = [mujoco.mjtRndFlag.mjRND_SEGMENT.value, mujoco.mjtRndFlag.mjRND_IDCOLOR.value]
        self._scene.flags[flags] = 1
        colors = self._draw(size)[0].astype(np.int64)
        self._scene.flags[flags] = 0
        ids = np.full(self._scene.ngeom + 2, -1)
        for geom in self._scene.geoms[: self._scene.ngeom]:
            if geom.objtype == mujoco.mjtObj.mjOBJ_GEOM and geom.segid >= 0:
                ids[geom.segid + 1] = geom.objid
        return ids[np.minimum(colors @ [1, 2**8, 2**16], len(ids) - 1)]

    def close(self) -> None:
        gl_context().make_current()
        self._context.free()

    def _pose(self, state: RenderState, camera: str, with_sites: bool = True) -> None:
        for field, values in state.poses.items():
            getattr(self._data, field)[:] = values
        self._place_geoms()
        self._blends, light = state.perturbation.textures, state.perturbation.light
        if light:
            self._data.light_xpos[:] += light.shift
        self._camera.fixedcamid = camera_id(self._model, camera)
        self._options.sitegroup[:3] = with_sites
        current_rgba = self._model.site_rgba.copy()
        self._model.site_rgba[:] = state.site_rgba
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            self._model, self._data, self._options, None, self._camera, everything, self._scene
        )
        self._model.site_rgba[:] = current_rgba
        if light:
            self._scale_lights(light)

    def _scale_lights(self, lighting: Lighting) -> None:
        for light in self._scene.lights[: self._scene.nlight]:
            for colour in (light.ambient, light.diffuse, light.specular):
                colour *= np.array(lighting.gain, np.float32)

    def _place_geoms(self) -> None:
        """A hook for a renderer whose model is not the one that the poses came from."""

    def _render(self, viewport: mujoco.MjrRect) -> None:
        with replacing(self._context, blended(self._context, self._own_textures, self._blends)):
            mujoco.mjr_render(viewport, self._scene, self._context)

    def _viewport(self, size: int) -> mujoco.MjrRect:
        """Make this renderer's buffer the current one, with room for the frame."""
        gl_context().make_current()
        context = self._context
        if size > min(context.offWidth, context.offHeight):
            width, height = max(size, context.offWidth), max(size, context.offHeight)
            mujoco.mjr_resizeOffscreen(width, height, context)
        # MuJoCo draws into whichever buffer is bound, and that may be another world's.
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
        return mujoco.MjrRect(0, 0, size, size)

    def _draw(self, size: int, with_depth: bool = False) -> tuple[np.ndarray, np.ndarray]:
        viewport = self._viewport(size)
        self._render(viewport)
        rgb = np.empty((size, size, 3), np.uint8)
        depth = np.empty((size, size), np.float32)
        mujoco.mjr_readPixels(rgb, depth if with_depth else None, viewport, self._context)
        return rgb, depth
