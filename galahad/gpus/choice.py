"""Choose the EGL device to draw on. EGL ignores the allotment, and has numbers of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from galahad.errors import InputError
from galahad.gpus.allotment import CUDA_VARIABLE, EGL_VARIABLE, allotment
from galahad.gpus.backends import GL_PACKAGES, install

NVIDIA_ADVICE = (
    "To draw on an NVIDIA GPU, EGL needs the driver's libEGL_nvidia; a container gets it with "
    "NVIDIA_DRIVER_CAPABILITIES=all."
)


@dataclass(frozen=True)
class Device:
    """What EGL says of one of its devices."""

    software: bool = False
    cuda: int | None = None
    """Its number for CUDA, if it is NVIDIA's and CUDA sees it."""
    uuid: str | None = None
    """As nvidia-smi writes it: GPU-xxxxxxxx-..."""

    def __str__(self) -> str:
        if self.software:
            return "the CPU"
        return (self.uuid or "a GPU") + ("" if self.cuda is None else f" (cuda:{self.cuda})")


def choose(devices: Sequence[Device], environment: Mapping[str, str]) -> int:
    """EGL's number of the device: the one that the user named, or else the first allotted GPU."""
    if not devices:
        raise InputError(f"EGL has no driver. {NVIDIA_ADVICE} For the CPU, {install(GL_PACKAGES)}")
    if named := environment.get(EGL_VARIABLE, "").strip():
        if not (named.isdecimal() and int(named) < len(devices)):
            raise InputError(f"{EGL_VARIABLE}={named} is no device's number. {listed(devices)}")
        return int(named)
    allotted = allotment(environment)
    if allotted is None:
        return 0
    setting = f"{CUDA_VARIABLE}={environment[CUDA_VARIABLE]!r}"
    if not allotted:
        return _cpu(devices, f"{setting} gives no GPU")
    if allotted[0].startswith("MIG-"):
        return _cpu(devices, f"{setting} gives a MIG instance, which can't run OpenGL")
    if all(device.software for device in devices):
        return 0
    if (found := _find_first(devices, allotted)) is None:
        raise InputError(
            f"None of EGL's devices is the first GPU of {setting}. Check that variable, and "
            f"executor.gpus, which sets it. {NVIDIA_ADVICE} {listed(devices)}"
        )
    return found


def listed(devices: Sequence[Device]) -> str:
    each = ", ".join(f"{number} is {device}" for number, device in enumerate(devices))
    return f"Choose one of EGL's devices with {EGL_VARIABLE}: {each}."


def _find_first(devices: Sequence[Device], allotted: list[str]) -> int | None:
    name = allotted[0]
    for number, device in enumerate(devices):
        if device.uuid and device.uuid.lower().startswith(name.lower()):  # A prefix will do.
            return number
    by_cuda = {each.cuda: number for number, each in enumerate(devices) if each.cuda is not None}
    if by_cuda and max(by_cuda) < len(allotted):  # The driver counts within the allotment.
        return by_cuda.get(0)
    if not name.isdecimal():
        return None
    if by_cuda:  # It counts over the whole machine.
        return by_cuda.get(int(name))
    # Without CUDA, as on AMD's GPUs, there are no numbers but EGL's own.
    return int(name) if int(name) < len(devices) and not devices[int(name)].software else None


def _cpu(devices: Sequence[Device], reason: str) -> int:
    for number, device in enumerate(devices):
        if device.software:
            return number
    raise InputError(
        f"{reason}, and EGL has no driver for the CPU. {listed(devices)} Or {install(GL_PACKAGES)}"
    )
