"""What a policy shares with its process: the global generators, and the mode of torch modules.

torch is used only if something else has imported it.
"""

import functools
import inspect
import random
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType
from typing import Any

import numpy as np

from galahad.errors import InputError
from galahad.policies.adapting import is_built_in, original


def seed_generators(seed: int) -> None:
    """Seed the global generators of Python, NumPy and torch."""
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    for generator in _torch_generators():
        generator.manual_seed(seed)


def save_generators() -> Callable[[], None]:
    """Gives a function that puts the global generators back as they are now."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    states = [(generator, generator.get_state()) for generator in _torch_generators()]

    def restore() -> None:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
        for generator, state in states:
            generator.set_state(state)

    return restore


def _torch_generators() -> list[Any]:
    """A GPU has one only once CUDA is in use."""
    torch = sys.modules.get("torch")
    return [torch.default_generator, *torch.cuda.default_generators] if torch else []


@contextmanager
def eval_mode(policy: object) -> Iterator[None]:
    """Inside, the policy's torch modules are in eval mode. Afterwards each has its old mode.

    Those are the modules that it holds, and any other as it is called. One that is entered by a
    method such as `predict`, of which torch tells no one, can't be switched in time, and is refused
    once a layer of it runs. Threads that were already running are left alone: one may be training.
    """
    if (torch := sys.modules.get("torch")) is None or policy is None or is_built_in(policy):
        yield
        return
    others = {each.ident for each in threading.enumerate()} - {threading.get_ident()}
    outer_frames = set(_frames())  # A training loop may itself be a module's method.
    modes: dict[Any, bool] = {}
    checked: weakref.WeakSet[Any] = weakref.WeakSet()

    def switch(model: Any) -> None:
        for module in model.modules():
            modes.setdefault(module, module.training)
        model.eval()

    def before_forward(module: Any, inputs: Any) -> None:
        if torch.compiler.is_compiling() or threading.get_ident() in others:
            return
        if module.training:
            switch(module)
        if module in checked:
            return
        for frame in _frames():
            if frame in outer_frames:
                break
            caller, method = frame.f_locals.get("self"), frame.f_code.co_name
            if method != "__init__" and isinstance(caller, torch.nn.Module) and caller.training:
                raise InputError(
                    f"{type(caller).__name__}.{method} runs in training mode, so dropout would be "
                    "on. Add this before you evaluate it, and `model.train()` afterwards:\n"
                    "    model.eval()"
                )
        checked.add(module)

    with ExitStack() as stack:
        stack.callback(_restore_modes, modes)
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Using `torch.compile.* global hooks")  # Of this one.
        stack.enter_context(
            torch.nn.modules.module.register_module_forward_pre_hook(before_forward)
        )
        for held in _held_by(original(policy)):
            if isinstance(held, torch.nn.Module) and any(each.training for each in held.modules()):
                switch(held)
        yield


def _frames() -> Iterator[FrameType]:
    """The calls under way on this thread, from the innermost."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def _held_by(policy: object) -> Iterator[object]:
    """The policy, its attributes, and the outer variables that its function names. No deeper."""
    if isinstance(policy, functools.partial):
        yield from (*policy.args, *policy.keywords.values(), *_held_by(policy.func))
        return
    owner = policy.__self__ if inspect.ismethod(policy) else policy
    yield owner
    for name, value in inspect.getmembers_static(owner):
        yield getattr(owner, name, None) if inspect.ismemberdescriptor(value) else value
    functions: list[Any] = [getattr(policy, name, policy) for name in ("act", "act_batch")]
    for function in functions:
        with suppress(TypeError, ValueError):  # It is no Python function, or a cell is empty.
            variables = inspect.getclosurevars(function)
            for value in (*variables.nonlocals.values(), *variables.globals.values()):
                yield value.__self__ if inspect.ismethod(value) else value


def _restore_modes(modes: dict[Any, bool]) -> None:
    for module, training in modes.items():
        if module.training != training:
            module.train(training)  # A class may do more here than set the flag, as LoRA's do.
    for module, training in modes.items():
        module.training = training
