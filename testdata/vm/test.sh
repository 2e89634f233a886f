#!/usr/bin/env bash
# Runs the tests of cmd/berth/e2e/vm inside the QEMU guest, with a reboot and a power cut between them.
# It runs as root on Debian 12, with Go, and installs the rest.
#
#   test.sh [PART...]   login, autostart and power; all three unless some are named
#   test.sh power/NAME  only the scenarios of the power cut that match a pattern
set -euo pipefail
cd "$(dirname "$0")/../.."
image=${XDG_CACHE_HOME:-$HOME/.cache}/berth-test/guest
GO=${GO:-go}
export PATH=$PATH:/usr/sbin:/sbin CGO_ENABLED=0

if [[ -z ${BERTH_TEST_ISOLATED:-} ]]; then
  .ci/debian qemu-system-x86 mmdebstrap e2fsprogs openssh-client iproute2
  testdata/vm/build.sh "$image"
  "$GO" list -tags vm -deps -test ./cmd/berth/... >/dev/null
  BERTH_TEST_ISOLATED=1 exec unshare --net sh -c 'ip link set lo up && exec "$@"' sh testdata/vm/test.sh "$@"
fi

(($#)) || set -- login autostart power
login='' autostart='' power=''
for part; do
  case $part in
  login) login=1 ;;
  autostart) autostart=1 ;;
  power) power=/ ;;
  power/*) power=${part#power} ;;
  *) echo "test.sh: no such part: $part" >&2 && exit 2 ;;
  esac
done

dir=$(mktemp -d)
guest() { testdata/vm/guest.sh "$1" "$dir" "${@:2}"; }
trap 'guest cut; rm -rf "$dir"' EXIT

umask 022
mkdir "$dir/files"
"$GO" build -ldflags='-s -w' -o "$dir/files/berth" ./cmd/berth
"$GO" build -ldflags='-s -w' -tags crashtest -o "$dir/files/crash/berth" ./cmd/berth
"$GO" test -c -vet=off -ldflags='-s -w' -tags vm -o "$dir/files/vm.test" ./cmd/berth/e2e/vm
cp testdata/vm/prepare.sh "$dir/files"
truncate -s 1G "$dir/files/blank.img"
mke2fs -q -t ext4 -J size=16 -E root_owner=1000:1000,lazy_itable_init=1,lazy_journal_init=1 "$dir/files/blank.img"
guest new "$image" "$dir/files"

# tests USER PATTERN runs tests in a new login. A failure does not keep the later ones from running.
status=0
tests() {
  guest ssh "$1" BERTH_TEST_BINARY=/mnt/berth BERTH_TEST_CRASH_BINARY=/mnt/crash/berth BERTH_NO_SKIP=1 \
    "$(printf '%q ' env "BERTH_TEST_POINTS=${BERTH_TEST_POINTS:-}" /mnt/vm.test -test.v -test.timeout=4h -test.run "$2")" ||
    status=1
}

SECONDS=0
guest start
if [[ $login ]]; then
  tests dev ^TestInALogin
fi
if [[ $autostart ]]; then
  tests dev ^TestBeforeTheReboot
  guest ssh root loginctl enable-linger dev
  guest stop
  guest start
  tests root ^TestWithNoLogin
fi
if [[ $power ]]; then
  guest ssh root /mnt/prepare.sh
  tests dev "^TestBeforeTheCut$power"
  guest cut
  guest start
  [[ -z $autostart ]] || tests root ^TestWithNoLogin
  tests dev "^TestAfterTheCut$power"
fi
if [[ $autostart ]]; then
  tests dev ^TestAfterTheReboot
fi
echo "It took $SECONDS s, from the guest's first boot."
exit "$status"
