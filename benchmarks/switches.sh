# Every kind of switch against five scripted cheats, and a sample of the steerability matrix.
$BIN/python -m benchmarks.calibrate_switches "$OUT/kinds" 2
$BIN/galahad -m experiment=steerability policy=skilled,skilled_stubborn sample=300 \
  executor.workers=2 hydra.sweep.dir="$OUT/matrix"
