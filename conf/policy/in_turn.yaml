# Scripted and privileged. A cheat: finishes each task before it starts on the next.
_target_: galahad.policies.scripted.cheats.InTurn
