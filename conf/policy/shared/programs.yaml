# @package policy
tier: t1  # t0: true poses; t1: masks and locate(); t2: masks and depth; t3: cameras alone.
depth_noise: 0.0  # The standard deviation in metres at 1 m. It grows with the range squared.
max_requests: 5000  # The most calls of the robot's functions in an episode.

sandbox:  # The limits are for one program.
  _target_: galahad.agents.sandbox.Sandbox
  enabled: true  # false runs programs with all your rights.
  seconds: 60  # The time limit, not counting the simulator's time.
  memory_mb: 2048  # The limit for each process, and for all together.
  output_kb: 256  # How much it may print.
  workspace_mb: 256  # The size of its folder, and of its /tmp.
  processes: 32  # How many may run, counting the sandbox's own two.
