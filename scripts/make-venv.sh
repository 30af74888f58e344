#!/usr/bin/env bash
# make-venv.sh FOLDER PINS [UV OPTIONS]: Python 3.12 with the pinned packages and this checkout.
set -euo pipefail
venv=$1 pins=$2
# As variables, which reach every pip below and which an old pip ignores, unlike flags.
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

find_python() {
  local candidate check='import ensurepip, sys; assert sys.version_info[:2] == (3, 12)'
  # pyenv's shim for a version that isn't selected is on the PATH, but fails.
  for candidate in python3.12 python3 "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.12*/bin/python; do
    "$candidate" -c "$check; print(sys.executable)" 2>/dev/null && return
  done
  return 1
}

if [ ! -x "$venv/bin/uv" ]; then
  if python=$(find_python); then
    "$python" -m venv "$venv"
  elif command -v uv >/dev/null; then
    uv venv --quiet --seed --python 3.12 "$venv"
  else
    echo "Python 3.12 was not found, so uv will fetch it." >&2
    bootstrap=$(mktemp -d)
    trap 'rm -rf "$bootstrap"' EXIT
    python3 -m pip install --quiet --target "$bootstrap" uv
    "$bootstrap/bin/uv" venv --quiet --seed --python 3.12 "$venv"
  fi
  "$venv/bin/python" -m pip install --quiet "$(grep '^uv==' "$pins")"
fi

echo "Installing $pins into $venv" >&2
"$venv/bin/uv" pip install --quiet --python "$venv/bin/python" "${@:3}" -r "$pins" -e .
touch "$venv/.installed"
