"""Take out of a scene's XML what only a camera needs, which is nearly all of its time and memory.

Every geom, mesh and texture keeps its place, so ids are those of the whole scene.
"""

import xml.etree.ElementTree as ET

TETRAHEDRON = "0 0 0  0.01 0 0  0 0.01 0  0 0 0.01"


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
