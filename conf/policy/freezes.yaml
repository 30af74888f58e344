# Scripted and privileged. A cheat: holds still at any new sentence.
_target_: galahad.policies.scripted.cheats.Freezes
lets_go: false  # Whether it also opens its fingers.
