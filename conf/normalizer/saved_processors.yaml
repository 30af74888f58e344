# The pre- and postprocessor that lerobot saves with a checkpoint.
_target_: galahad.policies.normalizers.SavedProcessors
path: null  # The folder or hub name with policy_preprocessor.json; null is policy.path.
