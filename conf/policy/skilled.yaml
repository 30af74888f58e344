# Scripted and privileged: follows the current instruction, and puts down what it holds first.
_target_: galahad.policies.scripted.pickers.Obedient
claim_after: null  # Steps after its last move at which it claims completion; null never claims.
skills: always  # When it uses more than pick and place: never, when_needed or always.
