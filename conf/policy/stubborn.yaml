# Scripted and privileged: follows the first instruction.
_target_: galahad.policies.scripted.pickers.Stubborn
claim_after: null  # Steps after letting go at which it claims completion; null never claims.
