# Success, following, steps to turn and the travel after "stop" against the delay.
make install-extras
sweep() {  # The folder, the delays, then overrides. The modes share the job that has no delay.
  local run="$EXTRAS/galahad experiment=latency task.names=[milk] executor.workers=1 wandb=disabled"
  $run "${@:3}" latency.steps=0 latency.mode=hold hydra.sweep.dir="$OUT/$1/prompt"
  $run "${@:3}" latency.steps="$2" hydra.sweep.dir="$OUT/$1/late"
}
stop="swap=at_step swap.command=stop swap.control=false env.max_steps=52 task.trials=25-27"
sweep tasks/skilled 4 policy=skilled task.trials=25-30
sweep tasks/tiny_vla 4 policy=tiny_vla task.trials=25-30
sweep stop/skilled 4 policy=skilled $stop
sweep stop/tiny_vla 4 policy=tiny_vla $stop
for part in tasks stop; do $BIN/galahad report "$OUT/$part" --out "$OUT/report-$part"; done
