_target_: galahad.experiment.revisions.Revisions
file: null  # A YAML or CSV file of new wording, by suite, task and stage; see docs/agents.md.
stage: null  # Each task gets its newest wording up to this stage. 0 is the original; null the last.
