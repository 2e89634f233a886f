#!/usr/bin/env bash
# Drives the guest of build.sh. DIR holds one guest's state. Run every command in one network namespace:
# the guest's ssh port and its API server's port appear on that loopback, and the guest itself can reach nothing.
#
#   guest.sh new DIR IMAGE FILES   a fresh disk from IMAGE; the guest will see the folder FILES as /mnt
#   guest.sh start DIR             boots it, and waits for a login
#   guest.sh ssh DIR USER COMMAND  runs COMMAND in a real login of root or dev
#   guest.sh stop DIR              shuts it down in good order
#   guest.sh cut DIR               cuts its power: what it has not synced is lost
set -euo pipefail
verb=$1
dir=$(realpath -m "$2")
shift 2

login() {
  ssh -F none -i "$dir/key" -p 2222 -o BatchMode=yes -o IdentitiesOnly=yes -o IdentityAgent=none -o LogLevel=error \
    -o StrictHostKeyChecking=accept-new -o UserKnownHostsFile="$dir/known_hosts" -o ConnectTimeout=30 \
    "$1@127.0.0.1" "${@:2}"
}

# await_exit PID: a QEMU that is gone has let go of its disk and its ports.
await_exit() {
  while [[ -e /proc/$1/fd/0 ]]; do
    ((SECONDS < 600)) || { echo "The guest did not stop." >&2 && exit 1; }
    sleep 0.2
  done
}

case $verb in
new)
  mkdir -p "$dir"
  cp --sparse=always "$1"/{disk.img,kernel,initrd,key} "$dir"
  mke2fs -q -F -t ext2 -d "$2" "$dir/files.img" 4G
  ;;
start)
  # Software emulation works wherever QEMU does. Newer processors are slower to emulate.
  qemu-system-x86_64 -accel tcg -cpu Nehalem -smp 2 -m 6G -nodefaults -display none \
    -daemonize -pidfile "$dir/pid" -serial "file:$dir/console.log" -kernel "$dir/kernel" -initrd "$dir/initrd" \
    -append 'root=/dev/vda rw console=ttyS0 quiet mitigations=off net.ifnames=0' \
    -drive "file=$dir/disk.img,if=virtio,format=raw,cache=unsafe" \
    -drive "file=$dir/files.img,if=virtio,format=raw,readonly=on" -device virtio-rng-pci \
    -nic user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:2222-:22,hostfwd=tcp:127.0.0.1:6443-:6443
  until login root true 2>/dev/null; do
    if ((SECONDS > 300)); then
      echo "The guest did not boot. Its console:" >&2
      tail -n 40 "$dir/console.log" >&2
      exit 1
    fi
    sleep 1
  done
  login root mount -o ro /dev/vdb /mnt
  echo "guest: $SECONDS s"
  ;;
ssh)
  login "$@"
  ;;
stop)
  pid=$(<"$dir/pid")
  login root systemctl poweroff || true # The connection may end first.
  await_exit "$pid"
  ;;
cut)
  [[ -e $dir/pid ]] || exit 0
  pid=$(<"$dir/pid")
  rm "$dir/pid"
  kill -KILL "$pid"
  await_exit "$pid"
  ;;
*)
  echo "guest.sh: no such command: $verb" >&2
  exit 2
  ;;
esac
