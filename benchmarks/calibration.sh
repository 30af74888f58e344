# Scripted policies whose true answer is known, under each detector.
$BIN/galahad experiment=calibration executor.workers=2 hydra.sweep.dir="$OUT"
$BIN/galahad rescore "$OUT" detector=settled > /dev/null
$BIN/galahad rescore "$OUT" detector=geometric > /dev/null
$BIN/python -m benchmarks.calibration_table "$OUT"
