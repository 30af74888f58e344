# LIBERO's own predicates held at some step.
_target_: galahad.scoring.detectors.Predicate
