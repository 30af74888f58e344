# Reports and W&B logging as the number of rows grows.
$BIN/python -m benchmarks.report
