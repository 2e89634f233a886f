#!/bin/sh
# Writes the man pages and completions of the berth at $1 into the folder $2, laid out as /usr/share is.
set -eu
berth=$1 share=$2

umask 022
rm -rf "$share/man"
mkdir -p "$share/bash-completion/completions" "$share/zsh/site-functions" "$share/fish/vendor_completions.d"
"$berth" completion bash >"$share/bash-completion/completions/berth"
"$berth" completion zsh >"$share/zsh/site-functions/_berth"
"$berth" completion fish >"$share/fish/vendor_completions.d/berth.fish"
"$berth" manual "$share/man/man1"
gzip -9n "$share"/man/man1/*.1
