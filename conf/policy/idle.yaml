# Scripted: sends zeros.
_target_: galahad.policies.scripted.blind.Idle
