# Each feature, from the command and from Python, on an input and on one ten times as large.
$BIN/python -m benchmarks.features "$@"
