#!/usr/bin/env bash
# Installs Python and this checkout into ~/venv on a cluster node. Safe to run again.
set -euo pipefail

# Ray refuses a node whose Python differs from the head's even in the patch.
PYTHON_VERSION=3.14.8
UV_VERSION=0.14.1

cd "$(dirname "${BASH_SOURCE[0]}")/../.."

if ! { python3 -m pip --version && command -v tmux; } >/dev/null; then
  sudo apt-get update
  sudo apt-get -o DPkg::Lock::Timeout=600 install --yes python3-pip tmux
fi

uv=~/.local/uv-$UV_VERSION/bin/uv
[[ -x $uv ]] || python3 -m pip install --quiet --target "${uv%/bin/uv}" "uv==$UV_VERSION"

if [[ $(~/venv/bin/python --version 2>/dev/null) != "Python $PYTHON_VERSION" ]]; then
  "$uv" venv --clear --python "$PYTHON_VERSION" ~/venv
fi
# The dashboard needs ray[default], and the autoscaler boto3.
"$uv" pip install --python ~/venv/bin/python --compile-bytecode --constraints constraints.txt \
  --editable . 'ray[default]' boto3

line='source ~/uda-sweep/sweeps/cluster/environment.sh'
grep -qsxF "$line" ~/.bashrc || printf '\n%s\n' "$line" >>~/.bashrc
