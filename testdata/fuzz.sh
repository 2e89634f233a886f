#!/bin/sh
# Runs every fuzz target for FUZZTIME, or those whose names match the argument. Go keeps an input
# that fails in the package's testdata/fuzz, where `make test` runs it from then on.
set -eu
GO=${GO:-go}
cd "$(dirname "$0")/.."
export CGO_ENABLED=0

targets=$(grep -rEo --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' . | sed 's|/[^/]*:func |:|' | grep -E ":.*${1:-}" | sort)
if [ -z "$targets" ]; then
  echo "There is no such fuzz target." >&2
  exit 1
fi

failed=
for target in $targets; do
  echo "== $target"
  # Each new find is shrunk, and there are dozens in a minute. Even two seconds for each would take all of a short run.
  "$GO" test -vet=off -run '^$' -fuzz "^${target#*:}\$" -fuzztime "${FUZZTIME:-30s}" -fuzzminimizetime 20x \
    ${FUZZWORKERS:+-parallel "$FUZZWORKERS"} "${target%:*}" || failed="$failed $target"
done
if [ -n "$failed" ]; then
  echo "Failed:$failed" >&2
  exit 1
fi
