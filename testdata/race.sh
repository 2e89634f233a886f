#!/bin/sh
# Runs the tests under the race detector, which needs a C compiler. Arguments go to `go test` and replace
# the usual choice. Commands and gateways are watched too. The guest is not: it has to be built without cgo.
set -eu
GO=${GO:-go}
cd "$(dirname "$0")/.."

# End to end, the tests with the most going on at once. One that has been moved or renamed ends the run.
busy=
for file in agents/gateway crashes/load crashes/soak credentials/changes credentials/clients evals/runner \
  isolation/egress isolation/publish models/outages models/usage sdk/translation terminal/assistant \
  terminal/dashboard terminal/launch terminal/messaging terminal/send terminal/ssh terminal/watcher terminal/wizard \
  tools/service workspace/cp workspace/replay workspace/snapshot; do
  busy="$busy $(sed -n 's/^func \(Test[A-Za-z0-9]*\).*/\1/p' "cmd/berth/e2e/${file}_test.go")"
done
for test in TestTheWholeFlowWorksOnEachRuntime TestThreeAgentsGiveThreeBranchesAtOnce TestAChatTurnIsUndone \
  TestTurnsAndCommandsInParallelWaitForCheckpoints TestAnOutagePausesAndTheSameLineGoesOn \
  TestPortsAreForwardedAndChangeInPlace; do
  grep -rq "^func $test(" cmd/berth/e2e || { echo "There is no $test." >&2 && exit 1; }
  busy="$busy $test"
done
busy=$(echo "$busy" | xargs | tr ' ' '|')

dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT
chmod 755 "$dir"
mkdir -m 1777 "$dir/reports" # some tests run Berth as another user
umask 022

# The detector takes its options from the environment alone, and a gateway inherits none.
cat >"$dir/watched.go" <<EOF
package main

import (
	"os"
	"syscall"
	"time"
)

func init() {
	if os.Getenv("GORACE") == "" {
		self, _ := os.Executable()
		panic(syscall.Exec(self, os.Args, append(os.Environ(), "GORACE=log_path=$dir/reports/race atexit_sleep_ms=0")))
	}
	os.Unsetenv("GORACE")
	if len(os.Args) == 2 && os.Args[1] == "race-on-purpose" {
		shared := 0
		go func() { shared++ }()
		time.Sleep(time.Second)
		os.Exit(shared)
	}
}
EOF
printf '{"Replace": {"%s": "%s"}}\n' "$PWD/cmd/berth/watched.go" "$dir/watched.go" >"$dir/overlay.json"
CGO_ENABLED=1 "$GO" build -race -overlay "$dir/overlay.json" -o "$dir/berth" ./cmd/berth
CGO_ENABLED=0 "$GO" build -ldflags='-s -w' -o "$dir/berth-linux-$("$GO" env GOARCH)" ./cmd/berth
export BERTH_TEST_BINARY="$dir/berth"

reports() { find "$dir/reports" -type f -exec cat {} +; }

env -i "$dir/berth" race-on-purpose || true
if ! reports | grep -q 'DATA RACE'; then
  echo "A race that was run on purpose went unreported, so no other would be." >&2
  exit 1
fi
rm "$dir"/reports/*

status=0
if [ $# -gt 0 ]; then
  sh testdata/run.sh -timeout 60m "$@" || status=1
else
  # shellcheck disable=SC2046 # one word for each package
  CGO_ENABLED=1 sh testdata/run.sh -race -timeout 60m $("$GO" list ./... | grep -Ev '/(e2e/|bench$)') || status=1
  # The end-to-end tests only drive the binary, and need no watching themselves.
  CGO_ENABLED=0 sh testdata/run.sh -timeout 60m -run "^($busy)\$" -skip Fifty/docker -p 1 ./cmd/berth/e2e/... || status=1
fi

if [ -n "$(reports)" ]; then
  reports
  echo "The race detector reported the above, from a command or a gateway." >&2
  exit 1
fi
echo "No command and no gateway reported a race."
exit "$status"
