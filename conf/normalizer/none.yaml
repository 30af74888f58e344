# For a policy that needs no statistics from galahad.
_target_: galahad.policies.normalizers.NoNormalizer
