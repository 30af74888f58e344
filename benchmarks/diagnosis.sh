# Whether `galahad diagnose` finds planted faults.
make install-extras
$BIN/python -m benchmarks.diagnosis_table "$OUT/scripted" policy=colour_reader \
  'task.names=[orange_juice]' env=galahad env.render_size=128 env.settle_steps=10
$EXTRAS/python -m benchmarks.diagnosis_table "$OUT/trained" policy=tiny_vla 'task.names=[milk]'
