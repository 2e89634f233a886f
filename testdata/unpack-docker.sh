#!/usr/bin/env bash
# unpack-docker.sh SUITE FOLDER unpacks Docker and containerd from a suite of Debian, beside the engine that is installed.
# apt gets lists of its own, so the machine's packages and settings stay as they are.
set -euo pipefail
suite=$1 root=$2
[[ ! -x $root/usr/sbin/dockerd ]] || exit 0

mkdir -p "$(dirname "$root")"
work=$(mktemp -d "$root.XXXXXX")
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
cd "$work"
mkdir -p lists/partial root

# shellcheck disable=SC2016 # apt fills this in
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${mirror:-http://deb.debian.org/debian} $suite main" >sources.list
own_apt() {
  apt-get -q -o Acquire::Retries=3 -o APT::Sandbox::User=root -o Dir::Cache="$work" -o Dir::State::Lists="$work/lists" \
    -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=- "$@"
}
own_apt update
own_apt download "docker.io/$suite" "containerd/$suite"

for package in *.deb; do dpkg-deb --extract "$package" root; done
mv -T root "$root"
