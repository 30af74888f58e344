# LIBERO's own sentences, unless you give a file.
_target_: galahad.experiment.revisions.Revisions
file: null  # A YAML or CSV file of wordings, with the columns that docs/agents.md gives.
stage: null  # Each task gets its newest wording up to this revision. 0 is the original; null the last.
