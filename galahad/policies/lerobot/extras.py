"""Turn lerobot's failure to import a package into the line that installs it."""

from importlib.metadata import metadata

from galahad.errors import InputError, describe

OTHER_EXTRA = {
    **dict.fromkeys(("pi0", "pi05", "pi0_fast"), "pi"),
    **dict.fromkeys(("cosmos3_nano", "cosmos3_edge"), "cosmos3"),
    "wall_x": "wallx",
}
"""The types whose extra is not named after them."""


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
