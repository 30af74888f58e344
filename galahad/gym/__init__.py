"""The parts of the Gymnasium env. Importing this registers it, as `ENV_ID`."""

import gymnasium

ENV_ID = "Galahad-v0"

# The env checks the order of calls itself, so `gymnasium.make` gives it without a wrapper.
gymnasium.register(
    ENV_ID, "galahad.api.environment:LiberoEnv", order_enforce=False, disable_env_checker=True
)
