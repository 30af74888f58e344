# No judge checks the policy.

# The empty back end is for `-m verifier=anchored,blind verifier/backend=local`: Hydra composes a
# sweep's own config with this option, and refuses to override a group that isn't there.
defaults:
  - backend: null
  - _self_

_target_: galahad.run.verifier.NoVerifier
