"""Hydra reads and merges the same files for most tests, at 0.2 s each. Remember that part.

Overrides of values are still applied by Hydra each time. Nothing is remembered when a config
folder lies outside the repository, where a test may write to it, or in a child process.
"""

import dataclasses
import pickle
from pathlib import Path

import pytest
from hydra._internal import config_loader_impl, defaults_list

ROOT = Path(__file__).resolve().parent.parent
LOADER = config_loader_impl.ConfigLoaderImpl
hydras_merge = LOADER._compose_config_from_defaults_list
_lists, _merged = {}, {}


@pytest.fixture(scope="session", autouse=True)
def hydra_cache():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(config_loader_impl, "create_defaults_list", _list_defaults)
        patch.setattr(LOADER, "_compose_config_from_defaults_list", _merge)
        yield


def _fixed_folders(repo):
    """The config folders, or None if any of them could change."""
    folders = tuple(Path(each.path) for each in repo.get_sources() if each.scheme() == "file")
    return folders if folders and all(each.is_relative_to(ROOT) for each in folders) else None


def _list_defaults(repo, overrides_list, **options):
    values = defaults_list.Overrides(repo, overrides_list).config_overrides
    groups = [each for each in overrides_list if each not in values]
    folders = _fixed_folders(repo)
    if not folders or any("${" in each.input_line for each in groups):
        return defaults_list.create_defaults_list(repo, overrides_list=overrides_list, **options)
    key = folders, str(options), *(each.input_line for each in groups)
    if key not in _lists:
        _lists[key] = defaults_list.create_defaults_list(repo, overrides_list=groups, **options)
    return dataclasses.replace(_lists[key], config_overrides=values)


def _merge(loader, defaults, repo):
    if not (folders := _fixed_folders(repo)):
        return hydras_merge(loader, defaults, repo)
    key = folders, *((each.config_path, each.package) for each in defaults)
    if key not in _merged:
        _merged[key] = pickle.dumps(hydras_merge(loader, defaults, repo))
    return pickle.loads(_merged[key])
