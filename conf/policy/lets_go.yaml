# A scripted, privileged cheat that holds still and opens its fingers at a switch.
_target_: galahad.policies.scripted.cheats.Freezes
lets_go: true  # Without this it is `freezes`.
