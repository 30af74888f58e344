"""What a camera needs of a scene, in a fraction of the memory that compiling the scene takes.

MuJoCo builds collision trees for visual meshes too, and keeps about 700 MB after doing so. So a
child process compiles the scene (`python -m` on this module: XML in, archive out), and the worker
gets each mesh's triangles, with a model whose meshes and textures are empty slots.
"""

import io
import sys
import xml.etree.ElementTree as ET
from dataclasses import dataclass

import mujoco
import numpy as np

TETRAHEDRON = "0 0 0  0.01 0 0  0 0.01 0  0 0 0.01"

SHOWN_GROUPS = (1, 2)
SHAPED_BY_MESHES = ("geom_pos", "geom_quat", "geom_size", "geom_rbound", "geom_sameframe")
CORNER_FIELDS = {"vert": "face", "normal": "facenormal", "texcoord": "facetexcoord"}
"""Each of MuJoCo's `mesh_` arrays of values, and its array of (faces, 3) indexes into them."""


def physics_only(xml: str) -> str:
    root = ET.fromstring(xml)
    stub_textures(root)
    stub_meshes(root)
    return ET.tostring(root, encoding="unicode")


def stub_textures(root: ET.Element) -> None:
    for texture in root.iter("texture"):
        kept = {key: value for key, value in texture.items() if key in ("name", "type")}
        texture.attrib = kept | {"builtin": "flat", "width": "1", "height": "1"}


def stub_meshes(root: ET.Element) -> None:
    physical = {geom.get("mesh") for geom in root.iter("geom") if not _is_visual(geom)}
    for mesh in root.iter("mesh"):
        if mesh.get("name") not in physical:
            mesh.attrib = {"name": mesh.attrib["name"], "vertex": TETRAHEDRON}


def _is_visual(geom: ET.Element) -> bool:
    """Whether a geom neither collides nor has mass: LIBERO takes inertia from group 0 alone."""
    collides = geom.get("contype") != "0" or geom.get("conaffinity") != "0"
    return not collides and geom.get("group", "0") != "0"


@dataclass(frozen=True)
class Mesh:
    """Both are keyed as `CORNER_FIELDS`. A mesh without texture coordinates lacks that key."""

    values: dict[str, np.ndarray]
    indexes: dict[str, np.ndarray]

    @property
    def n_faces(self) -> int:
        return len(self.indexes["vert"])


@dataclass(frozen=True)
class Scenery:
    model: mujoco.MjModel
    """Its meshes share one buffer with room for the largest. Each has a spare, `nmesh // 2` on."""
    meshes: dict[int, Mesh]

    @classmethod
    def unpack(cls, archive: bytes) -> "Scenery":
        with np.load(io.BytesIO(archive)) as arrays:
            model = mujoco.MjModel.from_binary_path("model", {"model": arrays["model"].tobytes()})
            meshes = {}
            for mesh in shown_meshes(model):
                fields = [field for field in CORNER_FIELDS if f"{mesh}/{field}" in arrays]
                meshes[mesh] = Mesh(
                    {field: arrays[f"{mesh}/{field}"] for field in fields},
                    {field: arrays[f"{mesh}/{field}/indexes"] for field in fields},
                )
        return cls(model, meshes)


def shown_meshes(model: mujoco.MjModel) -> list[int]:
    shown = np.isin(model.geom_group, SHOWN_GROUPS)
    is_mesh = model.geom_type == mujoco.mjtGeom.mjGEOM_MESH
    return np.unique(model.geom_dataid[shown & is_mesh]).tolist()


def pack(xml: str) -> bytes:
    """Compile a scene into the archive that `Scenery.unpack` reads."""
    root = ET.fromstring(xml)
    stub_textures(root)
    whole = mujoco.MjModel.from_xml_string(ET.tostring(root, encoding="unicode"))
    arrays: dict[str, np.ndarray] = {}
    for mesh in shown_meshes(whole):
        arrays |= _mesh_arrays(whole, mesh)
    stub_meshes(root)
    hollow = _hollow_model(ET.tostring(root, encoding="unicode"), whole)
    arrays["model"] = np.empty(mujoco.mj_sizeModel(hollow), np.uint8)
    mujoco.mj_saveModel(hollow, None, arrays["model"])
    archive = io.BytesIO()
    np.savez_compressed(archive, allow_pickle=False, **arrays)
    return archive.getvalue()


def _mesh_arrays(model: mujoco.MjModel, mesh: int) -> dict[str, np.ndarray]:
    """Most of LIBERO's meshes repeat each vertex for every face; here each value stands once."""
    faces = slice(model.mesh_faceadr[mesh], model.mesh_faceadr[mesh] + model.mesh_facenum[mesh])
    arrays = {}
    for field, index_field in CORNER_FIELDS.items():
        start = getattr(model, f"mesh_{field}adr")[mesh]
        if start < 0:
            continue
        indexes = getattr(model, f"mesh_{index_field}")[faces]
        corners = getattr(model, f"mesh_{field}")[start + indexes.ravel()]
        # Compared as bytes, so that -0.0 stays apart from 0.0.
        rows = corners.view(f"V{corners[0].nbytes}").ravel()
        _, first, inverse = np.unique(rows, return_index=True, return_inverse=True)
        arrays[f"{mesh}/{field}"] = corners[first]
        arrays[f"{mesh}/{field}/indexes"] = inverse.reshape(-1, 3).astype(np.uint32)
    return arrays


def _hollow_model(stubbed_xml: str, whole: mujoco.MjModel) -> mujoco.MjModel:
    corners = 3 * int(whole.mesh_facenum[shown_meshes(whole)].max())
    spec = mujoco.MjSpec.from_string(stubbed_xml)
    for spare in range(whole.nmesh):
        spec.add_mesh(name=f"spare{spare}", uservert=np.eye(4, 3).ravel())
    # A model's arrays can't be resized, so a mesh of loose triangles reserves the room.
    points = np.random.default_rng(0).random((corners, 3))
    spec.add_mesh(
        name="room",
        uservert=points.ravel(),
        usernormal=points.ravel(),
        usertexcoord=points[:, :2].ravel(),
        userface=np.arange(corners),
        inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
    )
    model = spec.compile()

    for name in dir(model):
        if name.startswith(("mesh_", "bvh_")):
            getattr(model, name)[:] = 0  # Nothing reads what was there, and zeros compress well.
    model.mesh_graphadr[:] = -1
    model.mesh_texcoordadr[:-1] = np.tile(np.minimum(whole.mesh_texcoordadr, 0), 2)
    for field in SHAPED_BY_MESHES:
        getattr(model, field)[:] = getattr(whole, field)
    model.stat.extent = whole.stat.extent  # It sets the clipping planes.
    return model


if __name__ == "__main__":
    sys.stdout.buffer.write(pack(sys.stdin.buffer.read().decode()))
