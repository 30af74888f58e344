# Scripted and privileged. A cheat: takes the nearest other object at any new sentence.
_target_: galahad.policies.scripted.cheats.Nearest
