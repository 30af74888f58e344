# Scripted and privileged: follows the current instruction, and puts down what it holds first.
_target_: galahad.policies.scripted.pickers.Obedient
claim_after: null  # Steps after its last move at which it claims completion; null never claims.
skills: always
