#!/usr/bin/env bash
# system-packages.sh gl|test|hosts|slurm|tex: install the Debian packages that are missing, or print the command.
set -euo pipefail
[ "$(uname)" = Linux ] || exit 0

missing=()
if [ "$1" = gl ]; then
  libraries=$(PATH=$PATH:/sbin ldconfig -p)
  for library in libEGL.so.1 'libEGL_\(mesa\|nvidia\).so.0' libGL.so.1 libglib-2.0.so.0; do
    grep -q "$library" <<<"$libraries" ||
      missing=(libegl1 libegl-mesa0 libgl1-mesa-dri libgl1 libglib2.0-0)
  done
elif [ "$1" = hosts ]; then
  command -v ip >/dev/null || missing+=(iproute2)
elif [ "$1" = slurm ]; then
  for program in ip slurmctld slurmd sbatch munged; do
    command -v "$program" >/dev/null || missing=(iproute2 slurmctld slurmd slurm-client munge)
  done
elif [ "$1" = tex ]; then
  # The second has booktabs.
  { command -v pdflatex && kpsewhich booktabs.sty; } >/dev/null ||
    missing=(texlive-latex-base texlive-latex-recommended)
else
  command -v bwrap >/dev/null || missing+=(bubblewrap)
  command -v chromium >/dev/null || missing+=(chromium)
fi
[ ${#missing[@]} -gt 0 ] || exit 0

as_root=(env DEBIAN_FRONTEND=noninteractive)
[ "$(id -u)" = 0 ] || as_root=(sudo -n "${as_root[@]}")
if command -v apt-get >/dev/null && "${as_root[@]}" true 2>/dev/null; then
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
  exit 0
fi
echo "System packages are missing. Run: sudo apt-get install -y ${missing[*]}" >&2
# Nothing runs without GL, while the tests that need the other packages are skipped.
[ "$1" = test ]
