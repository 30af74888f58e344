"""What a policy shares with its process: the global generators, and the mode of torch modules.

torch is used only if something else has imported it.
"""

import inspect
import random
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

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
    """Inside, each torch module that runs is in eval mode. Afterwards it has its old mode.

    Other threads that were already running are left alone, since one may be training.
    """
    if (torch := sys.modules.get("torch")) is None or policy is None or is_built_in(policy):
        yield
        return
    others = {each.ident for each in threading.enumerate()} - {threading.get_ident()}
    modes: dict[Any, bool] = {}

    def switch(model: Any) -> None:
        if isinstance(model, torch.nn.Module) and model.training:
            for module in model.modules():
                modes.setdefault(module, module.training)
            model.eval()

    def before_forward(module: Any, inputs: Any) -> None:
        if torch.compiler.is_compiling() or not module.training or threading.get_ident() in others:
            return
        # torch calls no hook for a method such as `predict`, so its model is among the callers.
        for caller in inspect.stack(0):
            switch(caller.frame.f_locals.get("self"))
        switch(module)

    with ExitStack() as stack:
        stack.callback(_restore_modes, modes)
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Using `torch.compile.* global hooks")  # Of this one.
        stack.enter_context(
            torch.nn.modules.module.register_module_forward_pre_hook(before_forward)
        )
        given = original(policy)
        switch(getattr(given, "__self__", given))
        yield


def _restore_modes(modes: dict[Any, bool]) -> None:
    for module, training in modes.items():
        if module.training != training:
            module.train(training)  # A class may do more here than set the flag, as LoRA's do.
    for module, training in modes.items():
        module.training = training
