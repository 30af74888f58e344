# LIBERO's predicates, with `on` as wide as env.wide_on. With env=resteer this is ReSteer's rule.
_target_: galahad.scoring.detectors.WideOn
