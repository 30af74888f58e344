# tiny_vla's network, trained on demonstrations in which the scene gives the target away.
defaults:
  - tiny_vla
  - _self_

trained_on: confounded
