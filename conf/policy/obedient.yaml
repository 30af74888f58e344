# Scripted and privileged: follows the current instruction.
_target_: galahad.policies.scripted.pickers.Obedient
claim_after: null  # Steps after letting go at which it claims completion; null never claims.
skills: when_needed  # When it uses more than pick and place: never, when_needed or always.
