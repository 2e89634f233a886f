#!/bin/sh
# Measures Berth beside its peers, and prints one table. BENCH chooses benchmarks by a pattern.
# It needs root on Debian, docker, npm, zstd, socat and ripgrep; one whose part is missing is listed as skipped.
set -eu
cache=${XDG_CACHE_HOME:-$HOME/.cache}
peers=$cache/berth-bench-peers engine=$cache/berth-test/engines/docker

# The goals are for today's Docker, which starts a container in half the time of Debian 12's.
"$(dirname "$0")/unpack-docker.sh" sid "$engine" >&2

if command -v npm >/dev/null; then
  npm install --prefix "$peers" --prefer-offline --ignore-scripts --no-audit --no-fund --loglevel=error \
    @devcontainers/cli@0.91.0 @anthropic-ai/sandbox-runtime@0.0.78 >&2 || echo "The peers could not be fetched." >&2
fi
export PATH="$engine/usr/sbin:$engine/usr/bin:$PATH:$peers/node_modules/.bin"
dockerd --version

# Each benchmark takes its own number of rounds, so Go's time for the whole of it says nothing.
exec sh "$(dirname "$0")/run.sh" -run NONE -bench "${BENCH:-.}" -benchtime 1x -timeout 1h ./cmd/berth/bench
