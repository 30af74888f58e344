_target_: errands.Coin
rate: 0.5
broken: 0.0  # The share of episodes in which it raises.
