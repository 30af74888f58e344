"""What the fast path takes for granted. Where that doesn't hold, it refuses to run."""

import importlib.metadata
import xml.etree.ElementTree as ET
from typing import Any

import mujoco

from galahad.errors import InputError

VERSIONS = {"robosuite": "1.4.0", "mujoco": "3.3.2"}


def check_versions() -> None:
    for package, version in VERSIONS.items():
        installed = importlib.metadata.version(package)
        _require(installed == version, f"{package} {version}, and {installed} is installed")


def check_env(env: Any) -> None:
    """`env` has been reset, so that its robot has a controller."""
    robot, model = env.robots[0], env.sim.model._model
    osc, compiler = robot.controller, ET.fromstring(env.model.get_xml()).find("compiler")
    _require(
        len(env.robots) == 1 and type(robot.gripper).__name__ == "PandaGripper",
        "one arm with the Panda gripper",
    )
    _require(
        osc.name == "OSC_POSE"
        and osc.impedance_mode == "fixed"
        and osc.uncoupling
        and osc.interpolator_pos is None
        and osc.interpolator_ori is None,
        "robosuite's default OSC_POSE controller",
    )
    _require(
        compiler is not None and compiler.get("inertiagrouprange") == "0 0",
        "a scene whose visual meshes have no mass",
    )
    _require(model.opt.integrator == mujoco.mjtIntegrator.mjINT_EULER, "Euler integration")


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise InputError(f"sim=fast is exact only with {what}. Run with sim=stock.")
