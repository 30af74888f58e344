# Scripted and privileged: goes above the named object and never closes.
_target_: galahad.policies.scripted.pickers.Hover
