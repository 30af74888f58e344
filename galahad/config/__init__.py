"""From conf/ and a user's overrides to typed settings. No other package sees Hydra."""
