"""Hand a scene's textures to GL one at a time, so that GL alone keeps a copy."""

import ctypes
import xml.etree.ElementTree as ET
from pathlib import Path

import mujoco
import numpy as np
from PIL import Image

from galahad.sim.fast.scenery import SHOWN_GROUPS
from galahad.sim.fast.stubs import stub_textures


def upload_textures(xml: str, model: mujoco.MjModel, context: mujoco.MjrContext) -> None:
    """Replace the stubs of `model`, of which `context` was made, by the textures of `xml`."""
    textures = [dict(texture.attrib) for texture in ET.fromstring(xml).iter("texture")]
    # Decoding takes several times a texture's size, so the largest go while there is most room.
    for index in sorted(_in_use(model), key=lambda index: -_pixels(textures[index])):
        _return_freed_memory()
        mujoco.mjr_uploadTexture(_model_of_last(textures[: index + 1]), context, index)
    _return_freed_memory()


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


def _model_of_last(textures: list[dict[str, str]]) -> mujoco.MjModel:
    """A model that holds the last texture, with stubs before it to give it its id."""
    root = ET.Element("mujoco")
    assets = ET.SubElement(root, "asset")
    for texture in textures[:-1]:
        ET.SubElement(assets, "texture", texture)
    stub_textures(root)
    last, files = ET.SubElement(assets, "texture", textures[-1]), {}
    if file := last.get("file"):
        # MuJoCo keeps up to 500 MB of decoded files by name. Under one name, each evicts the last.
        last.set("file", f"texture{Path(file).suffix}")
        files[last.attrib["file"]] = Path(file).read_bytes()
    return mujoco.MjModel.from_xml_string(ET.tostring(root, encoding="unicode"), files)
