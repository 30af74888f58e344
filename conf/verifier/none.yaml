_target_: galahad.verifiers.base.NoVerifier
