"""MuJoCo's renderer, given only the textures and triangles that a frame can show."""

import xml.etree.ElementTree as ET

import mujoco
import numpy as np

from galahad.sim.cameras import Renderer
from galahad.sim.fast.cache import load_scenery
from galahad.sim.fast.culling import mark_visible
from galahad.sim.fast.scenery import CORNER_FIELDS, SHOWN_GROUPS
from galahad.sim.fast.stubs import stub_textures
from galahad.sim.fast.views import pose_of, views_of

PIXEL_CENTRE = np.array([[0.5, 0.5]])


class FastRenderer(Renderer):
    """Draws moments of the physics-only model of the scene `xml`."""

    def __init__(self, xml: str) -> None:
        scenery = load_scenery(xml)
        model, self._meshes = scenery.model, scenery.meshes
        casts_shadows = model.light_castshadow.any()
        if not casts_shadows:
            model.vis.quality.shadowsize = 0  # Else a shadow map takes 64 MB.
        super().__init__(model)
        self._mesh_geoms = np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_MESH)
        self._upload_textures(xml)

        for index_field in CORNER_FIELDS.values():
            indexes = getattr(model, f"mesh_{index_field}")
            indexes[:] = np.arange(indexes.size).reshape(-1, 3)
        self._uploaded: dict[int, np.ndarray] = {}
        # A face that is out of view can still cast a shadow into it.
        self._samples = None if casts_shadows else self._software_samples()
        if self._samples is None:
            for mesh_id, mesh in self._meshes.items():
                self._upload_faces(mesh_id, np.arange(mesh.n_faces))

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

    def _render(self, viewport: mujoco.MjrRect) -> None:
        if self._samples is not None:
            segmenting = self._scene.flags[mujoco.mjtRndFlag.mjRND_SEGMENT]
            samples = PIXEL_CENTRE if segmenting else self._samples
            for mesh_id, visible in self._visible_faces(viewport.width, samples).items():
                self._upload_faces(mesh_id, np.flatnonzero(visible))
        super()._render(viewport)

    def _visible_faces(self, size: int, samples: np.ndarray) -> dict[int, np.ndarray]:
        visible = {mesh_id: np.zeros(mesh.n_faces, bool) for mesh_id, mesh in self._meshes.items()}
        geoms = self._scene.geoms[: self._scene.ngeom]
        views = views_of(self._scene, geoms, size)
        for geom in geoms:
            if geom.type != mujoco.mjtGeom.mjGEOM_MESH:
                continue
            mesh_id = geom.dataid // 2  # The odd ids are convex hulls.
            mesh, pose = self._meshes[mesh_id], pose_of(geom)
            for view in views:
                mark_visible(
                    visible[mesh_id],
                    mesh.values["vert"],
                    mesh.indexes["vert"],
                    view.projection @ pose,
                    view.window,
                    view.near,
                    view.focal,
                    samples,
                    not view.mirrored,  # The mirror's plane cuts faces too.
                )
        return visible

    def _upload_faces(self, mesh_id: int, faces: np.ndarray) -> None:
        """Make these faces the whole mesh. They keep their order, which settles ties in depth."""
        if mesh_id in self._uploaded and np.array_equal(faces, self._uploaded[mesh_id]):
            return
        mesh, model = self._meshes[mesh_id], self._model
        for field, values in mesh.values.items():
            corners = mesh.indexes[field].take(faces, axis=0).ravel()
            getattr(model, f"mesh_{field}")[: len(corners)] = values.take(corners, axis=0)
        model.mesh_facenum[mesh_id] = len(faces)
        mujoco.mjr_uploadMesh(model, self._context, mesh_id)
        self._uploaded[mesh_id] = faces

    def _upload_textures(self, xml: str) -> None:
        """Decode the textures that are in use one by one, so that only GL keeps a copy."""
        model = self._model
        shown = model.geom_matid[np.isin(model.geom_group, SHOWN_GROUPS)]
        materials = np.concatenate([shown, model.site_matid])
        in_use = np.isin(np.arange(model.ntex), model.mat_texid[materials[materials >= 0]])
        in_use |= model.tex_type == mujoco.mjtTexture.mjTEXTURE_SKYBOX
        scene = ET.fromstring(xml)
        textures = [dict(texture.attrib) for texture in scene.iter("texture")]
        for index in np.flatnonzero(in_use):
            root = ET.Element("mujoco")
            assets = ET.SubElement(root, "asset")
            for earlier in textures[:index]:
                ET.SubElement(assets, "texture", earlier)
            stub_textures(root)
            ET.SubElement(assets, "texture", textures[index])
            holder = mujoco.MjModel.from_xml_string(ET.tostring(root, encoding="unicode"))
            mujoco.mjr_uploadTexture(holder, self._context, index)

    def _software_samples(self) -> np.ndarray | None:
        """(n, 2) where llvmpipe samples a pixel. None on a GPU, which needs no help."""
        from OpenGL import GL

        if not GL.glGetString(GL.GL_RENDERER).startswith(b"llvmpipe"):
            return None
        count = self._context.offSamples
        positions = [GL.glGetMultisamplefv(GL.GL_SAMPLE_POSITION, i) for i in range(count)]
        return np.array(positions, np.float64) if count else PIXEL_CENTRE
