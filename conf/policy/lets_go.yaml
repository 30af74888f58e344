# Scripted and privileged. A cheat: holds still and opens its fingers at any new sentence.
_target_: galahad.policies.scripted.cheats.Freezes
lets_go: true  # Without this it is `freezes`.
