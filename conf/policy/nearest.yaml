# A scripted, privileged cheat that takes the nearest other object at a switch.
_target_: galahad.policies.scripted.cheats.Nearest
