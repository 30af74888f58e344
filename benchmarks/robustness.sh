# What each kind of perturbation does to tiny_vla, on the plain task and after a switch.
make install-extras
OMP_NUM_THREADS=1 $EXTRAS/galahad experiment=robustness policy=tiny_vla perturb.level=3 \
  task.trials=25-25 hydra.sweep.dir="$OUT" "$@"
