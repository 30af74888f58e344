_target_: galahad.scoring.detectors.Predicate
