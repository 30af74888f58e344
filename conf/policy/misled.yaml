# Scripted and privileged: heads for a wrong object until a judge refutes it.
_target_: galahad.policies.scripted.misled.Misled
mistakes: 1  # How many wrong objects it tries before the named one; 0 starts right.
glance_step: null  # From this step it takes one true reading, and overrules it if it disagrees.
claim_after: null  # Steps after letting go at which it claims completion.
