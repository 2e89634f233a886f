#!/bin/sh
# Fetches the npm packages that testbed.NPM serves, for this platform, since tests have no network.
# It takes Claude Code and Codex, and with the argument "all" every agent and the pinned Node.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
dir=${BERTH_TEST_PACKAGES:-${XDG_CACHE_HOME:-$HOME/.cache}/berth-test-packages}

# A package is fetched once its lock file is there: that lists all that it needs, by digest.
fetch() {
  lock=$dir/$(printf %s "$1" | tr / +).json
  [ ! -f "$lock" ] || return 0
  echo "Fetching $1 into $dir" >&2
  mkdir -p "$dir"
  work=$(mktemp -d "$dir/work.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  echo '{}' >"$work/package.json"
  (
    cd "$work"
    export npm_config_cache="$dir/npm" npm_config_loglevel=error npm_config_update_notifier=false
    npm install --package-lock-only --package-lock --ignore-scripts --no-audit --no-fund "$1" >/dev/null
    node -e '
      const allows = (list, ours) => !list || list.includes(ours) || list.every(item => item[0] == "!" && item != "!" + ours)
      for (const [path, p] of Object.entries(require("./package-lock.json").packages))
        if (path && !p.inBundle && allows(p.os, "linux") && allows(p.cpu, process.arch) && allows(p.libc, "glibc"))
          console.log((p.name || path.split("node_modules/").pop()) + "@" + p.version)
    ' >specs
    xargs npm cache add <specs
  )
  mv "$work/package-lock.json" "$lock"
  rm -rf "$work"
}

field() { sed -n "s/^ *$1: *[\"']\{0,1\}\([^\"' ]*\).*/\1/p" "$2" | head -n 1; }
pinned() { sed -n "s/^[[:space:]]*$1 *= \"\(.*\)\"/\1/p" "$root/onboard/internal/npm/pinned.go"; }

agents='claude-code codex'
[ "${1:-}" != all ] || agents="$agents opencode openclaw"
for agent in $agents; do
  manifest=$root/onboard/agent/manifests/$agent.yaml
  fetch "$(field package "$manifest")@$(field version "$manifest")"
done
if [ "${1:-}" = all ]; then
  fetch "node-linux-$(node -p process.arch)@$(pinned pinnedNode)"
  fetch "npm@$(pinned pinnedNPM)"
fi
