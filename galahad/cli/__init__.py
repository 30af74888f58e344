"""The Hydra entrypoint and the tools. Only this package sees a DictConfig."""
