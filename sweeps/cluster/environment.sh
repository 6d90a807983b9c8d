# Sourced before Ray starts on a cluster node, and by every shell there.
export PATH="$HOME/venv/bin:$PATH"
export RAY_AUTH_MODE=token
export RAY_USAGE_STATS_ENABLED=0
export UDA_DATA_ROOT="$HOME/data"
# The image's own CUDA libraries would take the place of those that PyTorch was built with.
unset LD_LIBRARY_PATH
