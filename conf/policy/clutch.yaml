# Scripted and privileged: holds the named object high over the basket.
_target_: galahad.policies.scripted.pickers.Clutch
