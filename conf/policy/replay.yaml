# Scripted: the actions of a file, then zeros.
_target_: galahad.policies.scripted.blind.Replay
actions: ???  # A .npy file of shape (n, 7).
