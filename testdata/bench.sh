#!/bin/sh
# Measures Berth beside its peers, and prints one table. BENCH chooses benchmarks by a pattern.
# It needs root, dockerd, npm, zstd, socat and ripgrep; one whose part is missing is listed as skipped.
set -eu
peers=${XDG_CACHE_HOME:-$HOME/.cache}/berth-bench-peers

if command -v npm >/dev/null; then
  npm install --prefix "$peers" --prefer-offline --ignore-scripts --no-audit --no-fund --loglevel=error \
    @devcontainers/cli@0.91.0 @anthropic-ai/sandbox-runtime@0.0.78 >&2 || echo "The peers could not be fetched." >&2
fi
export PATH="$PATH:$peers/node_modules/.bin"

# Each benchmark takes its own number of rounds, so Go's time for the whole of it says nothing.
exec sh "$(dirname "$0")/run.sh" -run NONE -bench "${BENCH:-.}" -benchtime 1x -timeout 1h ./cmd/berth/bench
