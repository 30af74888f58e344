# A scripted, privileged cheat that holds still at a switch.
_target_: galahad.policies.scripted.cheats.Freezes
lets_go: false  # Whether it also opens its fingers.
