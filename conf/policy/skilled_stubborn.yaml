# Scripted and privileged: follows the first instruction, with the same moves as `skilled`.
_target_: galahad.policies.scripted.pickers.Stubborn
claim_after: null  # Steps after its last move at which it claims completion; null never claims.
skills: always
