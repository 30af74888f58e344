# A real Slurm of one node, and Ray on two network namespaces. It needs root.
make install-extras
scripts/system-packages.sh slurm
$BIN/pytest -m long -rs tests/workers/test_slurm.py
$EXTRAS/pytest -m long -rs tests/workers/test_ray_hosts.py
