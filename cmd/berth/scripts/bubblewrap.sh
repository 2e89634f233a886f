#!/bin/sh
# Installs bubblewrap if this is Linux and it is missing. It never fails: without
# bubblewrap, Berth turns to Docker and the tests say what they skipped.
set -u

has() { command -v "$1" >/dev/null 2>&1; }

give_up() {
  echo "$1" >&2
  echo "Going on without bubblewrap: Berth uses Docker instead, if that is running." >&2
  exit 0
}

if [ "$(uname -s)" != Linux ] || has bwrap; then
  exit 0
fi

refresh=
if has apt-get; then
  install='apt-get install -y bubblewrap' refresh='apt-get update'
elif has dnf; then
  install='dnf install -y bubblewrap'
elif has yum; then
  install='yum install -y bubblewrap'
elif has pacman; then
  install='pacman -S --needed --noconfirm bubblewrap'
elif has zypper; then
  install='zypper --non-interactive install bubblewrap'
elif has apk; then
  install='apk add bubblewrap'
else
  give_up "bubblewrap is missing, and no package manager that this script knows is here. Install the package bubblewrap yourself."
fi

if [ "$(id -u)" = 0 ]; then
  as_root=
elif has sudo; then
  as_root='sudo '
elif has doas; then
  as_root='doas '
else
  give_up "bubblewrap is missing, and there is no sudo or doas. As root, run: $install"
fi

echo "bubblewrap is missing, so it will be installed now: $as_root$install" >&2

# With no terminal, nobody is there to type a password.
privileged=$as_root
if [ -n "$as_root" ] && [ ! -t 0 ]; then
  privileged="$as_root-n"
fi
run() { $privileged env DEBIAN_FRONTEND=noninteractive "$@"; }

# A refused password ends it here, and is not asked for again by each command.
# A new machine has no package lists, but one source that fails is no reason to stop.
# shellcheck disable=SC2086 # the commands are lists of words
if run true; then
  [ -z "$refresh" ] || run $refresh
  run $install
fi >&2

has bwrap || give_up "bubblewrap could not be installed. To do it yourself, run: $as_root$install"
