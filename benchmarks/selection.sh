# How often `galahad select` chooses well, on how many episodes, and the bias of the winner's rate.
$BIN/python -m benchmarks.selection
