#!/bin/sh
# Installs bin/berth and bin/share into the prefix $1. The other arguments are guests.
set -eu
prefix=$1
shift

# Unlike cp, install replaces a program that is running. Unlike install -d, mkdir leaves a folder's mode alone.
put() {
  mkdir -p "$prefix/$3"
  install -m "$1" "$2" "$prefix/$3"
}

umask 022
for guest; do
  put 755 "$guest" lib/berth
done
put 755 bin/berth bin
find bin/share -type f | while read -r file; do
  put 644 "$file" "$(dirname "${file#bin/}")"
done
echo "Installed $prefix/bin/berth"
