# A scripted, privileged cheat that finishes each task before the next.
_target_: galahad.policies.scripted.cheats.InTurn
