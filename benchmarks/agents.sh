# The agents' reference programs on the held-out initial states, and random commands.
scripts/system-packages.sh test
$BIN/galahad experiment=validate_agents executor.workers=2 hydra.sweep.dir="$OUT/reference"
$BIN/galahad experiment=validate_agents policy.program=random_commands task.trials=5 \
  executor.workers=2 hydra.sweep.dir="$OUT/random"
$BIN/pytest -m long -s tests/agents
