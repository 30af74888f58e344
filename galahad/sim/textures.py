"""Draw a surface with another texture, without compiling its scene again."""

import functools
import io
import xml.etree.ElementTree as ET
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import mujoco
from PIL import Image

from galahad.errors import unknown
from galahad.records.perturbation import Surface, TextureBlend

SURFACES: dict[Surface, tuple[str, ...]] = {
    "floor": ("texplane",),
    "wall": ("tex-wall",),
    "table": ("tex-table", "tex-living_room_table", "tex-desk"),
}
"""The names of each surface's textures in LIBERO's scenes."""
BLEND_SIZE = 512
KEPT_BLENDS = 48
"""Each takes 1.4 MB, or six times that on a box."""

_blends: dict[tuple[str, str, TextureBlend], int] = {}
"""GL's names, by the type and file of the surface's own texture. The last was used last."""


@contextmanager
def replacing(context: mujoco.MjrContext, gl_names: dict[int, int]) -> Iterator[None]:
    """Only while drawing, since a context that is freed deletes the textures that it has."""
    own = context.texture.copy()
    context.texture[list(gl_names)] = list(gl_names.values())
    try:
        yield
    finally:
        context.texture[:] = own


def textures_of(xml: str) -> list[dict[str, str]]:
    """The attributes of each texture of a scene, by its id."""
    return [dict(texture.attrib) for texture in ET.fromstring(xml).iter("texture")]


def upload(context: mujoco.MjrContext, index: int, texture: dict[str, str], png: bytes) -> int:
    """Hand GL the texture with this id, and return GL's name. `png` stands in for its file."""
    from OpenGL import GL

    root = ET.Element("mujoco")
    assets = ET.SubElement(root, "asset")
    for stub in range(index):  # They give it its id.
        flat = {"type": "2d", "builtin": "flat", "width": "1", "height": "1"}
        ET.SubElement(assets, "texture", flat, name=f"stub{stub}")
    last, files = ET.SubElement(assets, "texture", texture), {}
    if file := last.get("file"):
        # MuJoCo keeps up to 500 MB of decoded files by name. Under one name, each evicts the last.
        last.set("file", f"texture{Path(file).suffix}")
        files[last.attrib["file"]] = png
    model = mujoco.MjModel.from_xml_string(ET.tostring(root, encoding="unicode"), files)
    name = int(GL.glGenTextures(1))
    with replacing(context, {index: name}):
        mujoco.mjr_uploadTexture(model, context, index)
    return name


def blended(
    context: mujoco.MjrContext, textures: list[dict[str, str]], blends: Sequence[TextureBlend]
) -> dict[int, int]:
    """GL's name for each texture, by id, that `blends` change."""
    from OpenGL import GL

    names = {}
    for blend in blends:
        for index, texture in enumerate(textures):
            if texture.get("name") in SURFACES[blend.surface] and "file" in texture:
                key = texture.get("type", "cube"), texture["file"], blend
                names[index] = _blends[key] = _blends.pop(key, 0) or upload(
                    context, index, texture | {"file": "blend.png"}, blend_png(key[1], blend)
                )
    for key in list(_blends)[:-KEPT_BLENDS]:
        GL.glDeleteTextures([_blends.pop(key)])
    return names


def blend_png(own_file: str, blend: TextureBlend) -> bytes:
    from libero.libero import get_libero_path

    other = Path(get_libero_path("assets"), "textures", blend.file)
    if not other.is_file():
        raise unknown("texture", blend.file, [each.name for each in other.parent.glob("*.png")])
    png = io.BytesIO()
    image = Image.blend(_resized(Path(own_file)), _resized(other), blend.share)
    image.save(png, "PNG", compress_level=0)
    return png.getvalue()


@functools.lru_cache(maxsize=16)
def _resized(file: Path) -> Image.Image:
    with Image.open(file) as image:
        return image.convert("RGB").resize((BLEND_SIZE, BLEND_SIZE), Image.Resampling.BOX)
