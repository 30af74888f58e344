# A small model as a judge, on recorded episodes and live. About 40 minutes.
make install-extras
live=(-m policy=misled policy.mistakes=0,1 swap=none 'task.trials=[25]' audit=positives)
$EXTRAS/galahad experiment=bindings hydra.sweep.dir="$OUT/bindings"
$EXTRAS/galahad verify "$OUT/bindings" verifier/backend=local
$EXTRAS/galahad "${live[@]}" hydra.sweep.dir="$OUT/none"
$EXTRAS/galahad "${live[@]}" verifier=anchored,blind verifier/backend=local hydra.sweep.dir="$OUT/live"
$EXTRAS/galahad report "$OUT/none" "$OUT/live"
