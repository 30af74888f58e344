"""LIBERO as the rollout sees it: tasks, worlds, cameras and the env contract."""
