"""MuJoCo's renderer, given only the textures and triangles that a frame can show."""

import weakref
from collections import deque
from itertools import compress
from weakref import WeakValueDictionary

import mujoco
import numpy as np

from galahad.sim.cameras import Renderer, RenderState, gl_context
from galahad.sim.fast.cache import load_scenery
from galahad.sim.fast.changes import Contents, box_around, in_view, window_around
from galahad.sim.fast.culling import Frame, add_mesh, visible_faces
from galahad.sim.fast.scenery import CORNER_FIELDS, Mesh, Scenery
from galahad.sim.fast.slivers import depend_on_their_batch
from galahad.sim.fast.textures import Textures
from galahad.sim.fast.views import OPAQUE, View, narrowed, pose_of, views_of
from galahad.sim.world import CAMERAS

MESH = mujoco.mjtGeom.mjGEOM_MESH.value
SKYBOX = mujoco.mjtRndFlag.mjRND_SKYBOX.value
PIXEL_CENTRE = np.array([[0.5, 0.5]])
RECENT_FRAMES = 8
"""As many episodes of a scene can take turns, and each still finds its own last frame."""

_sceneries: weakref.WeakValueDictionary[str, Scenery] = weakref.WeakValueDictionary()
"""By XML. Worlds of one task share it, but each keeps its own uploads, which suit its own poses."""

_open: WeakValueDictionary[str, "SharedRenderer"] = WeakValueDictionary()


class FastRenderer(Renderer):
    """Draws moments of the physics-only model of the scene `xml`."""

    def __init__(self, xml: str) -> None:
        self._scenery = scenery = _sceneries[xml] = _sceneries.get(xml) or load_scenery(xml)
        model, self._meshes = scenery.model, scenery.meshes
        casts_shadows = model.light_castshadow.any()
        if not casts_shadows:
            model.vis.quality.shadowsize = 0  # Else a shadow map takes 64 MB.
        model.vis.global_.offwidth = model.vis.global_.offheight = 1  # It grows when drawn in.
        super().__init__(model, xml)
        self._mesh_geoms = np.flatnonzero(model.geom_type == MESH)
        self._textures = Textures(self._own_textures, model, self._context)

        self._mesh_boxes = {i: box_around(mesh.values["vert"]) for i, mesh in self._meshes.items()}
        self._recent: dict[str, deque[tuple[Contents, np.ndarray]]] = {
            camera: deque(maxlen=RECENT_FRAMES) for camera in CAMERAS
        }
        """Each camera's last frames, newest first."""
        self._uploaded: dict[int, np.ndarray] = {}
        # A face that is out of view can still cast a shadow into it.
        self._samples = None if casts_shadows else self._software_samples()
        if self._samples is None:
            for mesh_id, mesh in self._meshes.items():
                self._upload_faces(mesh, np.ones(mesh.n_faces, bool), mesh_id)

    def _place_geoms(self) -> None:
        """MuJoCo centres each mesh on its own mass, so a stub's pose is not its mesh's."""
        model, data = self._model, self._data
        for geom in self._mesh_geoms:
            mujoco.mj_local2Global(
                data,
                data.geom_xpos[geom],
                data.geom_xmat[geom],
                model.geom_pos[geom],
                model.geom_quat[geom],
                model.geom_bodyid[geom],
                model.geom_sameframe[geom],
            )

    def rgb(self, state: RenderState, camera: str, size: int) -> np.ndarray:
        """Only what has changed since the most similar recent frame is drawn again."""
        if self._samples is None:
            return super().rgb(state, camera, size)
        self._pose(state, camera)
        views, now = self._survey(size, self._samples)
        now = now._replace(setting=now.setting + repr(self._blends).encode())
        recent = self._recent[camera]
        alike = [each for each in recent if each[0].setting == now.setting]
        if alike:
            then, pixels = min(alike, key=lambda each: now.changed_since(each[0]).sum())
            changed = now.changed_since(then)
            window = window_around(views, np.concatenate([now.boxes[changed], then.boxes[changed]]))
            pixels = pixels.copy()
        else:
            window, pixels = views[0].window, np.empty((size, size, 3), np.uint8)
        left, right, bottom, top = map(int, window)
        if left < right and bottom < top:
            self._cull([narrowed(view, window) for view in views], now.boxes, size)
            pixels[bottom:top, left:right] = super()._draw(size)[0][bottom:top, left:right]
        recent.appendleft((now, pixels))
        return pixels.copy()

    def _draw(self, size: int, with_depth: bool = False) -> tuple[np.ndarray, np.ndarray]:
        if self._samples is not None:
            segmenting = self._scene.flags[mujoco.mjtRndFlag.mjRND_SEGMENT]
            views, contents = self._survey(size, PIXEL_CENTRE if segmenting else self._samples)
            self._cull(views, contents.boxes, size)
        return super()._draw(size, with_depth)

    def _render(self, viewport: mujoco.MjrRect) -> None:
        with self._textures.in_place():
            super()._render(viewport)

    def _survey(self, size: int, samples: np.ndarray) -> tuple[list[View], Contents]:
        views = views_of(self._scene, self._scene.geoms[: self._scene.ngeom], size, samples)
        return views, Contents.of(self._scene, views, self._mesh_boxes)

    def _cull(self, views: list[View], boxes: np.ndarray, size: int) -> None:
        """Leave each mesh of the scene with the faces that can show in the views' windows."""
        gl_context().make_current()
        shown, geoms = np.any([in_view(view, boxes) for view in views], axis=0), []
        for geom, is_shown in zip(self._scene.geoms, shown, strict=False):
            if geom.type == MESH and is_shown:
                geoms.append(geom)
            elif geom.type == MESH:
                geom.dataid = -1
        # A fixed camera sees much the same faces in each frame. The spare meshes keep them.
        fixed = self._model.cam_bodyid[self._camera.fixedcamid] == 0
        offset = self._model.nmesh // 2 if fixed else 0
        visible = self._visible_faces(geoms, views, size)
        for mesh_id in {geom.dataid // 2 for geom in geoms}:
            self._upload_faces(self._meshes[mesh_id], visible[mesh_id], mesh_id + offset)
        for geom in geoms:
            geom.dataid += 2 * offset

    def _visible_faces(
        self, geoms: list[mujoco.MjvGeom], views: list[View], size: int
    ) -> dict[int, np.ndarray]:
        """For each mesh, (faces,) bool."""
        ends = np.cumsum([mesh.n_faces for mesh in self._meshes.values()])
        starts = dict(zip(self._meshes, [0, *ends.tolist()], strict=False))
        frame = Frame.blank(ends[-1], size, len(views[0].samples))
        suspects, whole = [], []
        for geom in geoms:
            mesh_id = geom.dataid // 2  # The odd ids are convex hulls.
            mesh, pose, opaque = self._meshes[mesh_id], pose_of(geom), bool(geom.rgba[3] >= OPAQUE)
            vertices, faces = mesh.values["vert"], mesh.indexes["vert"]
            for view in views:
                slivers = add_mesh(frame, view, pose, vertices, faces, starts[mesh_id], opaque)
                if len(slivers) and view.mirrored:
                    whole.append(geom)
                elif len(slivers):
                    suspects.append((geom, vertices[faces[slivers]]))
        if suspects:
            self._set_view(size)
            whole += compress([geom for geom, _ in suspects], depend_on_their_batch(suspects))
        visible = dict(zip(self._meshes, np.split(visible_faces(frame), ends[:-1]), strict=True))
        for geom in whole:
            visible[geom.dataid // 2][:] = True
        return visible

    def _set_view(self, size: int) -> None:
        """Leave GL's matrices and settings as for the frame, by drawing it with nothing in it."""
        scene = self._scene
        ngeom, sky = scene.ngeom, scene.flags[SKYBOX]
        scene.ngeom = scene.flags[SKYBOX] = 0
        super()._render(self._viewport(size))
        scene.ngeom, scene.flags[SKYBOX] = ngeom, sky

    def _upload_faces(self, mesh: Mesh, wanted: np.ndarray, slot: int) -> None:
        """Put the wanted faces in a slot. They keep their order, which settles ties in depth."""
        model, faces = self._model, np.flatnonzero(wanted)
        # Uploading a face costs more than drawing it, and a face too many changes no pixel.
        held = self._uploaded.get(slot)
        if held is not None and np.count_nonzero(held) <= 2 * len(faces) and held[faces].all():
            return
        for field, values in mesh.values.items():
            indexes = mesh.indexes[field].take(faces, axis=0)
            getattr(model, f"mesh_{field}")[: len(values)] = values
            getattr(model, f"mesh_{CORNER_FIELDS[field]}")[: len(faces)] = indexes
        model.mesh_facenum[slot] = len(faces)
        mujoco.mjr_uploadMesh(model, self._context, slot)
        self._uploaded[slot] = wanted.copy()

    def _software_samples(self) -> np.ndarray | None:
        """(n, 2) where llvmpipe samples a pixel. None on a GPU, which needs no help."""
        from OpenGL import GL

        if not GL.glGetString(GL.GL_RENDERER).startswith(b"llvmpipe"):
            return None
        count = self._context.offSamples
        positions = [GL.glGetMultisamplefv(GL.GL_SAMPLE_POSITION, i) for i in range(count)]
        return np.array(positions, np.float64) if count else PIXEL_CENTRE


class SharedRenderer(FastRenderer):
    """One renderer for all of a process's worlds of a scene, since each takes 300 MB and seconds.

    A frame depends on its `RenderState` alone, so it doesn't matter whose world was drawn before.
    """

    def __init__(self, xml: str) -> None:
        super().__init__(xml)
        self._xml, self._users = xml, 0

    @classmethod
    def of(cls, xml: str) -> "SharedRenderer":
        """The open renderer of this scene, or a new one. Close it once for each call."""
        renderer = _open[xml] = _open.get(xml) or cls(xml)
        renderer._users += 1
        return renderer

    def close(self) -> None:
        self._users -= 1
        if not self._users:
            del _open[self._xml]
            super().close()
