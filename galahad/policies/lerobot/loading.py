"""Load a checkpoint's config, weights and adapter, and check that each tensor came from disk."""

import json
from contextlib import ExitStack
from importlib.metadata import metadata
from pathlib import Path
from typing import Any

import torch
from lerobot.configs import PreTrainedConfig
from lerobot.policies import get_policy_class, safetensors_shard_names
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file

from galahad.errors import InputError, describe
from galahad.policies.checkpoints import find_folder
from galahad.records.files import reading

ADAPTER_FILES = ("adapter_config.json", "adapter_model.safetensors")
OTHER_EXTRA = {
    **dict.fromkeys(("pi0", "pi05", "pi0_fast"), "pi"),
    **dict.fromkeys(("cosmos3_nano", "cosmos3_edge"), "cosmos3"),
    "wall_x": "wallx",
}
"""The types whose extra is not named after them."""


def load_config(
    folder: Path, overrides: dict[str, Any], device: str, trust_remote_code: bool
) -> Any:
    file = folder / "config.json"
    if not file.is_file():
        raise InputError(
            f"{file} is missing. If it is elsewhere, name its folder in policy.config."
        )
    if device != "cpu" and (torch.device(device).index or 0) >= torch.cuda.device_count():
        # lerobot would switch to the CPU.
        raise InputError(
            f"policy.device={device}, but torch sees {torch.cuda.device_count()} CUDA device(s)."
        )
    flags = [
        f"--{key}={value if isinstance(value, str) else json.dumps(value)}"
        for key, value in {**overrides, "device": device}.items()
    ]
    try:
        config = PreTrainedConfig.from_pretrained(
            folder, cli_overrides=flags, trust_remote_code=trust_remote_code
        )
    except SystemExit as error:  # Its parser exits on a flag that it doesn't know.
        raise InputError(
            f"policy.overrides has a key that {file} can't take, among: {', '.join(overrides)}."
        ) from error
    except Exception as error:
        raise InputError(f"lerobot can't read {file}: {describe(error)}") from error
    for key, value in overrides.items():
        if value is not None and getattr(config, key, value) is None:  # As FastWAM's torch_dtype.
            raise InputError(
                f"lerobot drops policy.overrides.{key}, so it would have no effect."
                + (" Use policy.overrides.dtype." if key.endswith("_dtype") else "")
            )
    return config


def weight_files(folder: Path, config: Any) -> list[Path]:
    if base := _base_of(folder, config):
        return [*_own_files(base), *(folder / name for name in ADAPTER_FILES)]
    return _own_files(folder)


def _own_files(folder: Path) -> list[Path]:
    if (single := folder / "model.safetensors").is_file():
        return [single]
    if (index := folder / "model.safetensors.index.json").is_file():
        with reading(index):
            return [folder / name for name in safetensors_shard_names(index)]
    raise InputError(f"{single} is missing, so policy.path has no weights.")


def open_tensors(file: Path) -> Any:
    """A safetensors file, whose header has been checked against its length."""
    try:
        return safe_open(str(file), framework="pt")
    except FileNotFoundError as error:
        raise InputError(f"{file} is missing.") from error
    except (SafetensorError, OSError) as error:
        raise InputError(f"{file} is cut off or damaged: {error}") from error


def load_model(folder: Path, config: Any) -> Any:
    base = _base_of(folder, config)
    model = _load_own(base or folder, config)
    if base:
        _add_adapter(model, folder)
    return model.to(config.device).eval()


def _load_own(folder: Path, config: Any) -> Any:
    with ExitStack() as stack:
        files = [stack.enter_context(open_tensors(file)) for file in _own_files(folder)]
        config.pretrained_path = folder
        try:
            policy_class = get_policy_class(config.type)
            model = policy_class.from_pretrained(folder, config=config, strict=True)
        except Exception as error:
            refuse_missing_extra(config.type, error)
            raise InputError(
                f"The weights in {folder} don't load into this {config.type} policy: "
                f"{' '.join(describe(error).split()):.1000}"
            ) from error
        unloaded = _unloaded(model, {key: file for file in files for key in file.keys()})  # noqa: SIM118
    if unloaded:
        raise InputError(
            f"The weights in {folder} loaded only in part: {len(unloaded)} tensor(s) of the "
            f"{config.type} policy are not those on disk, such as {', '.join(unloaded[:3])}."
        )
    return model


def _unloaded(model: Any, stored: dict[str, Any]) -> list[str]:
    """Some loaders, as the pi0 family's, swallow their errors in spite of `strict=True`.

    Loaders also rename tensors and a tied one is saved once, so a tensor whose name is not on disk
    may equal any that is.
    """
    shapes = {key: tuple(file.get_slice(key).get_shape()) for key, file in stored.items()}

    def on_disk(name: str, tensor: Any) -> bool:
        keys = [name] if name in stored else [key for key in stored if shapes[key] == tensor.shape]
        return any(
            torch.equal(stored[key].get_tensor(key).to(tensor.dtype), tensor) for key in keys
        )

    return [name for name, tensor in model.state_dict().items() if not on_disk(name, tensor.cpu())]


def _base_of(folder: Path, config: Any) -> Path | None:
    """The folder of the weights that the adapter in `folder` changes; None if it holds none."""
    file = folder / ADAPTER_FILES[0]
    if not file.is_file() or (not config.use_peft and any(folder.glob("model*.safetensors"))):
        return None
    with reading(file):
        saved = json.loads(file.read_text(encoding="utf-8-sig"))
    if not isinstance(saved, dict) or not (name := saved.get("base_model_name_or_path")):
        raise InputError(f"{file} doesn't name the weights that the PEFT adapter was trained on.")
    if saved.get("revision") and not Path(name).is_dir():
        name = f"{name}@{saved['revision']}"
    return find_folder(name, f"{file}: base_model_name_or_path", with_weights=True)


def _add_adapter(model: Any, folder: Path) -> None:
    """Changes `model` in place. PEFT alone would only warn of a tensor that is missing."""
    try:
        from peft import PeftModel, get_peft_model_state_dict
    except ImportError as error:
        raise InputError('A PEFT adapter needs peft. Run: pip install "lerobot[peft]"') from error

    try:
        stored = load_file(folder / ADAPTER_FILES[1])
        adapted = PeftModel.from_pretrained(model, str(folder))
        loaded = get_peft_model_state_dict(adapted, save_embedding_layers=False)
    except Exception as error:
        raise InputError(
            f"The PEFT adapter in {folder} doesn't load: {describe(error):.1000}"
        ) from error
    unloaded = [
        name
        for name, tensor in loaded.items()
        if name not in stored or not torch.equal(stored[name].to(tensor), tensor)
    ]
    # A frozen embedding may be saved too, and is the only tensor that `loaded` leaves out.
    unloaded += sorted(stored.keys() - loaded.keys() - adapted.state_dict().keys())
    if unloaded:
        raise InputError(
            f"The PEFT adapter in {folder} loaded only in part: {len(unloaded)} tensor(s) are not "
            f"those on disk, such as {', '.join(unloaded[:3])}."
        )


def refuse_missing_extra(kind: str, error: BaseException) -> None:
    """Raise if an import caused `error`, which arose while a policy of type `kind` was loaded."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, ImportError):
        cause = cause.__cause__
    extra = OTHER_EXTRA.get(kind, kind.replace("_", "-"))
    if cause is not None and extra in (metadata("lerobot").get_all("Provides-Extra") or ()):
        raise InputError(
            f'A {kind} policy needs more packages. Run: pip install "lerobot[{extra}]" '
            f"({' '.join(describe(cause).split()):.300})"
        ) from error
