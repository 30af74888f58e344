# Replay 69 episodes of the official pi0.5. ARGS is a clone of the repository below.
clone=${1:?Clone github.com/Shiraikuroko123/armbench-vla-runtime, and give its folder as ARGS}
$BIN/python -m benchmarks.armbench_table "$clone" "$OUT/table"
$BIN/galahad import "$OUT/table/episodes.csv" --out "$OUT/pi05" env=openpi env.seed=7 executor.workers=2
