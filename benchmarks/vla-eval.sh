# One episode and a whole run against vla-eval's own. About 20 minutes.
make install-extras
scripts/install-peers.sh vla-eval
installed=.venv-peers/vla-eval/lib/python3.12/site-packages
$EXTRAS/python -m benchmarks.vla_eval_episode $installed
$EXTRAS/python -m benchmarks.vla_eval_sharded $installed "$@"
