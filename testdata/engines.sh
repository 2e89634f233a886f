#!/bin/sh
# Runs the driver's tests, and the central end-to-end tests, on today's engines. The arguments choose among them.
# It needs root on Debian and micromamba. It fetches each engine once; delete its folder to get a newer one.
set -eu
cd "$(dirname "$0")/.."
engines=${XDG_CACHE_HOME:-$HOME/.cache}/berth-test/engines
[ $# -gt 0 ] || set -- docker containerd podman

central='TestAFirstOnboardingGivesAnAgentThatAnswers|TestLimitsReachTheSandbox|TestASandboxHasLimitsWithNoFlags'
central=$central'|TestABuildTakesAStageAndTheRecordedProxy|TestALostContainerComesBackFromItsRecordedImage'
central=$central'|TestSetupMakesOneImageForSandboxesClonesAndRuns|TestARestoreIsExactEndsOldWorkAndCanBeUndone'

# The tests start the first dockerd or podman on PATH.
test_on() {
  case $1 in
  docker | containerd)
    testdata/unpack-docker.sh sid "$engines/docker"
    PATH=$engines/docker/usr/sbin:$engines/docker/usr/bin:$path
    program=dockerd others=podman BERTH_TEST_ON_PODMAN=
    ;;
  podman)
    [ -x "$engines/podman/bin/podman" ] || micromamba create -y -p "$engines/podman" -c conda-forge podman=5
    PATH=$engines/podman/bin:$path
    program=podman others='docker|runsc' BERTH_TEST_ON_PODMAN=1
    ;;
  *)
    echo "There is no engine $1. Choose from docker, containerd and podman." >&2
    exit 2
    ;;
  esac
  if [ "$1" = containerd ]; then # Docker with containerd's image store, as a new install of Docker 29 has it
    mkdir -p "$engines/containerd"
    printf '#!/bin/sh\nexec "%s" --feature containerd-snapshotter=true "$@"\n' "$engines/docker/usr/sbin/dockerd" \
      >"$engines/containerd/dockerd"
    chmod 755 "$engines/containerd/dockerd"
    PATH=$engines/containerd:$PATH
  fi

  echo "== $1: $($program --version)"
  export BERTH_NO_SKIP=1 BERTH_TEST_ON_PODMAN
  sh testdata/run.sh -skip "Bubblewrap|/^(bwrap|docker26|$others)\$" ./runtime ./runtime/docker || status=1
  sh testdata/run.sh -run "^($central)\$" -skip /bwrap \
    ./cmd/berth/e2e/onboarding ./cmd/berth/e2e/isolation ./cmd/berth/e2e/tools ./cmd/berth/e2e/workspace || status=1
}

status=0 path=$PATH
for engine; do test_on "$engine"; done
exit "$status"
