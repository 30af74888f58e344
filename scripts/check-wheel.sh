#!/usr/bin/env bash
# Build the wheel, install it in a new environment, and run the demo cell and the README's
# Python outside the checkout.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
uv=.venv/bin/uv

$uv build --quiet --wheel --python .venv/bin/python --out-dir "$scratch"
$uv venv --quiet --python .venv/bin/python "$scratch/venv"
$uv pip install --quiet --python "$scratch/venv/bin/python" -c requirements/dev.txt "$scratch"/*.whl

# The README's Python, cut to one task and a few steps.
short='"task.names": ["bowl_on_the_plate"], "env.max_steps": 22, "audit": "none"'
sed -n '/^```python/,/^```$/{/^```/!p}' README.md | sed "/^scenes = /s/}/, $short}/" > "$scratch/readme.py"
grep -q env.max_steps "$scratch/readme.py"

cd "$scratch"
unset PYTHONPATH PYTHONDONTWRITEBYTECODE
venv/bin/python readme.py > readme.log 2>&1 &
readme=$!
venv/bin/galahad 'task.names=[milk]' swap.to=orange_juice_1 hydra.run.dir=run
grep -q '"verdict":"COMPLETED_B"' run/episodes.jsonl
test -s run/report.html
wait $readme || { cat readme.log; exit 1; }
grep -q MyPolicy outputs/report/tables/standard.tex
grep -q 'Switch at step 20' outputs/report/tally.txt
for name in confounded deconfounded; do
  test -s venv/lib/python*/site-packages/galahad/policies/tiny_vla/weights/$name/model.safetensors
done
echo "The wheel works outside the checkout."
