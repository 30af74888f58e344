"""Use Hydra in a process that may be somebody else's Hydra app, and leave that app as it was.

`hydra.initialize` and `hydra.compose` work through singletons that belong to the app, so this
goes to the loader beneath them.
"""

import copy
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import ConfigRepository
from hydra._internal.core_plugins.structured_config_source import StructuredConfigSource
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import setup_globals
from omegaconf import DictConfig, OmegaConf
from omegaconf.basecontainer import BaseContainer

from galahad.config import CONF_DIR

VERSION_BASE = "1.3"

_one_thread = threading.RLock()


def loader(config_dirs: Sequence[str | Path]) -> ConfigLoaderImpl:
    """A loader of conf/ and then `config_dirs`, to use within `isolated_hydra`."""
    search_path = create_config_search_path(str(CONF_DIR))
    # The app's search-path plugin may have put its own config.yaml first.
    paths = search_path.get_path()
    paths[:] = sorted(paths, key=lambda each: each.provider not in ("hydra", "main"))
    for folder in config_dirs:
        path = f"file://{Path(folder).resolve()}"
        search_path.prepend("command-line", path, SearchPathQuery(provider="schema"))
    own = ConfigLoaderImpl(search_path)
    own.repository = _Repository(search_path)
    return own


@contextmanager
def isolated_hydra() -> Iterator[None]:
    """Set our resolvers and Hydra's version base for a while, and then put the host app's back."""
    with _one_thread:
        base, resolvers = version.getbase(), BaseContainer._resolvers
        try:
            BaseContainer._resolvers = dict(resolvers)
            setup_globals()
            OmegaConf.register_new_resolver("hydra", _hydra_key, replace=True)
            version.setbase(VERSION_BASE)
            yield
        finally:
            BaseContainer._resolvers = resolvers
            version.VersionBase.instance().version_base = base


def hydra_node(composed: DictConfig) -> Any:
    """A config's `hydra` section. Hydra takes it out of a running job's, and keeps it aside."""
    return composed.hydra if "hydra" in composed else HydraConfig.get()


def _hydra_key(key: str, *, _root_: DictConfig) -> Any:
    """`${hydra:KEY}`, in our config or, as another thread may ask meanwhile, in the app's."""
    return OmegaConf.select(hydra_node(_root_), key)


class _Repository(ConfigRepository):
    """Sees only Hydra's own entries of the ConfigStore."""

    def initialize_sources(self, config_search_path: ConfigSearchPath) -> None:
        super().initialize_sources(config_search_path)
        schemas = cast(StructuredConfigSource, self.get_schema_source())
        schemas.store = copy.copy(schemas.store)
        schemas.store.repo = {"hydra": schemas.store.repo["hydra"]}
