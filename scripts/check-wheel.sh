#!/usr/bin/env bash
# Build the wheel, install it in a new environment, and run the demo cell outside the checkout.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
uv=.venv/bin/uv

$uv build --quiet --wheel --python .venv/bin/python --out-dir "$scratch"
$uv venv --quiet --python .venv/bin/python "$scratch/venv"
$uv pip install --quiet --python "$scratch/venv/bin/python" -c requirements/dev.txt "$scratch"/*.whl

cd "$scratch"
unset PYTHONPATH PYTHONDONTWRITEBYTECODE
venv/bin/galahad 'task.names=[milk]' swap.to=orange_juice_1 hydra.run.dir=run
grep -q '"verdict":"COMPLETED_B"' run/episodes.jsonl
test -s run/report.html
for name in confounded deconfounded; do
  test -s venv/lib/python*/site-packages/galahad/policies/tiny_vla/weights/$name/model.safetensors
done
echo "The wheel works outside the checkout."
