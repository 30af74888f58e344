# Scripted: seeded uniform actions.
_target_: galahad.policies.scripted.blind.Random
