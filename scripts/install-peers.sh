#!/usr/bin/env bash
# install-peers.sh NAME ...: install other projects, each in an environment of its own.
set -euo pipefail
declare -A packages=(
  [vla-eval]="vla-eval==0.8.0 typing_extensions"
  [openpi-client]="openpi-client==0.1.2 typing_extensions"
  [tensorflow-cpu]="tensorflow-cpu==2.22.0 numpy<2.6 typing_extensions"
  [old-python]="numpy msgpack websockets>=13"
)
for name in "$@"; do
  python=.venv/bin/python
  [ "$name" != old-python ] || python=${OLD_PYTHON:-3.8}
  .venv/bin/uv venv --quiet --allow-existing --python "$python" ".venv-peers/$name"
  .venv/bin/uv pip install --quiet --python ".venv-peers/$name" ${packages[$name]}
done
