seed: 0
steps: 40
evaluate_every: 20
learning_rate: 0.01
wandb_mode: offline

evaluation:  # galahad's overrides.
  task:
    names: [milk]
    trials: 2
  env:
    settle_steps: 10
    max_steps: 70
