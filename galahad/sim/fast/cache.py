"""Keep compiled scenery on disk. The folder can be deleted at any time."""

import os
import platform
import subprocess
import sys
import tempfile
import xml.etree.ElementTree as ET
import zlib
from pathlib import Path

import mujoco
from filelock import FileLock

from galahad.errors import GalahadError
from galahad.records.hashing import hash_file, hash_value
from galahad.sim.fast import scenery
from galahad.sim.fast.scenery import Scenery

MAX_SCENES = 64
CHECKSUM_BYTES = 4


def cache_folder() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    return Path(os.environ.get("GALAHAD_CACHE_DIR") or caches / "galahad").expanduser() / "scenery"


def cache_key(xml: str) -> str:
    """A hash of all that the archive follows from."""
    meshes = [mesh.attrib["file"] for mesh in ET.fromstring(xml).iterfind(".//mesh[@file]")]
    files = [hash_file(Path(file)) for file in (*meshes, scenery.__file__)]
    return hash_value([xml, files, mujoco.__version__, platform.system(), platform.machine()])


def load_scenery(xml: str) -> Scenery:
    path = cache_folder() / f"{cache_key(xml)}.npz"
    if cached := _read(path):
        return cached
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # One at a time: workers mostly want the same scene, and compiling one takes a gigabyte.
        with FileLock(path.with_name("compiling.lock")):
            if cached := _read(path):
                return cached
            archive = _compile(xml)
            _write(path, archive)
    except OSError as error:
        # Printed, since Hydra mutes every logger of the command.
        print(f"The scene is not cached ({error}). GALAHAD_CACHE_DIR moves the cache.")
        archive = _compile(xml)
    return Scenery.unpack(archive)


def _read(path: Path) -> Scenery | None:
    """None if the file is missing or damaged."""
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    archive, checksum = entry[:-CHECKSUM_BYTES], entry[-CHECKSUM_BYTES:]
    return Scenery.unpack(archive) if archive and checksum == _checksum(archive) else None


def _checksum(archive: bytes) -> bytes:
    """Zip's own leave out the list of names, where damage can lose a mesh its texture."""
    return zlib.crc32(archive).to_bytes(CHECKSUM_BYTES)


def _write(path: Path, archive: bytes) -> None:
    with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".npz", delete=False) as file:
        file.write(archive + _checksum(archive))
    Path(file.name).replace(path)
    for old in sorted(path.parent.glob("*.npz"), key=os.path.getmtime)[:-MAX_SCENES]:
        old.unlink()


def _compile(xml: str) -> bytes:
    child = subprocess.run(
        [sys.executable, "-m", scenery.__name__],
        input=xml.encode(),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "MUJOCO_GL": "disable"},
        check=False,
    )
    if child.returncode != 0:
        cause = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise GalahadError(
            f"Compiling the scene for the cameras ended with code {child.returncode}. {cause}"
        )
    return child.stdout
