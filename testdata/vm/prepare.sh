#!/usr/bin/env bash
# Runs as root inside the guest, before the power cuts of test.sh.
set -euo pipefail

# Nothing reaches a disk unless a program syncs it, however long the cases take.
sysctl -q vm.dirty_writeback_centisecs=0 vm.dirty_background_ratio=80 vm.dirty_ratio=90

# dev may mount a disk for each case. With noauto_da_alloc, ext4 does not make up for a missing sync before a rename.
for n in {1..400}; do
  echo "/home/dev/disks/$n.img /home/dev/disks/$n ext4 noauto,user,exec,loop,commit=86400,noauto_da_alloc,noinit_itable"
done >>/etc/fstab
sync
