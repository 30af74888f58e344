# What a warm Evaluator adds to a query; two workers against one; memory as a run grows.
$BIN/python -m benchmarks.evaluator
$BIN/python -m benchmarks.workers
