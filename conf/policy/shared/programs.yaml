# @package policy
tier: t1  # t0: true poses; t1: masks and locate(); t2: masks and depth; t3: cameras alone.
depth_noise: 0.0  # The standard deviation in metres at a range of 1 m. It grows with its square.
max_requests: 5000  # For an episode.

sandbox:  # The limits are for one program.
  _target_: galahad.agents.sandbox.Sandbox
  enabled: true  # false runs programs with all your rights.
  seconds: 60  # Not counting the simulator's time.
  memory_mb: 2048  # For each process, and for all together.
  output_kb: 256  # What it may print.
  workspace_mb: 256  # The size of its folder, and of its /tmp.
  processes: 32  # Two of these are the sandbox's own.
