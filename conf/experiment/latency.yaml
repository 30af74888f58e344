# @package _global_
# Three latency modes at four delays, on the same scenes, with no switch and with one. That is 24 jobs of 20
# episodes on libero_object. For a policy with real-time chunking, add
# latency.mode=hold,stale,skip,rtc. See docs/switching.md.
task:
  trials: 2
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      swap: none,at_step
      latency.mode: hold,stale,skip
      latency.steps: 0,2,4,6
