_target_: galahad.policies.normalizers.SavedProcessors
path: null  # The folder or hub name with policy_preprocessor.json; null is policy.path.
