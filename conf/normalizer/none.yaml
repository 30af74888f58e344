_target_: galahad.policies.normalizers.NoNormalizer
