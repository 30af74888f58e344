# SWAP2: from step 0 the instruction names a decoy in the scene.
defaults:
  - override /swap: from_start

_target_: galahad.experiment.probe.Probe
