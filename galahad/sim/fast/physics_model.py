"""A scene's XML without what only a camera needs, which is nearly all of its time and memory."""

import xml.etree.ElementTree as ET

TETRAHEDRON = "0 0 0  0.01 0 0  0 0.01 0  0 0 0.01"


def is_visual(geom: ET.Element) -> bool:
    """Whether a geom neither collides nor has mass: LIBERO takes inertia from group 0 alone."""
    collides = geom.get("contype") != "0" or geom.get("conaffinity") != "0"
    return not collides and geom.get("group", "0") != "0"


def strip_visuals(xml: str) -> str:
    """Drop the textures and stub the visual meshes. Every geom stays, so ids stay the same."""
    root = ET.fromstring(xml)
    physical = {geom.get("mesh") for geom in root.iter("geom") if not is_visual(geom)}
    for assets in root.findall("asset"):
        for texture in assets.findall("texture"):
            assets.remove(texture)
        for material in assets.findall("material"):
            material.attrib.pop("texture", None)
        for mesh in assets.findall("mesh"):
            if mesh.get("name") not in physical:
                mesh.attrib = {"name": mesh.attrib["name"], "vertex": TETRAHEDRON}
    return ET.tostring(root, encoding="unicode")
