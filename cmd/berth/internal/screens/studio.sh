#!/bin/sh
# Runs a script of scenes against the real berth, in a tmux of 80 columns, on a machine that is no one's:
# its own network, processes and /home. It needs Linux, tmux, git, ip and util-linux.
# usage: studio.sh BERTH SCREENS SCENES OUT-FOLDER
set -eu

case ${1-} in
--set-up)
  shift
  # All is opened first, since it may lie under /home.
  exec 3<"$1" 4<"$2" 5<"$3" 6<"$0"
  cd "$4"
  ip link set lo up
  mount -t tmpfs -o mode=755 none /home
  mkdir -p /home/user /home/bin
  cat <&3 >/home/bin/berth
  cat <&4 >/home/bin/screens
  cat <&5 >/home/bin/scenes
  cat <&6 >/home/bin/studio
  exec 3<&- 4<&- 5<&- 6<&-
  chmod 755 /home/bin/*
  # bubblewrap refuses an ordinary user who has capabilities. No namespace hides an engine's socket.
  exec setpriv --inh-caps=-all --ambient-caps=-all env -i PATH="/home/bin:$PATH" HOME=/home/user SHELL=/bin/sh \
    TERM=xterm LC_ALL=C.UTF-8 TZ=UTC DOCKER_HOST=unix:///home/user/no-engine sh /home/bin/studio --shoot
  ;;
--shoot) ;;
*)
  [ $# = 4 ] || { echo "usage: $0 BERTH SCREENS SCENES OUT-FOLDER" >&2; exit 2; }
  command -v tmux >/dev/null || { echo "The pictures are taken in tmux: install it first." >&2; exit 1; }
  mkdir -p "$4"
  as_user='--map-current-user --keep-caps'
  [ "$(id -u)" != 0 ] || as_user=
  # shellcheck disable=SC2086 # it is two flags or none
  exec unshare $as_user --net --mount --pid --fork --kill-child --mount-proc sh "$0" --set-up "$@"
  ;;
esac

term() { tmux -u -f /dev/null -S /home/bin/tmux.sock "$@"; }
press() { term send-keys "$@"; }
enter() { term send-keys -l -- "$1" && press Enter; }

# await waits until the screen has a line that matches an extended regular expression.
await() {
  tries=400
  until term capture-pane -p | grep -Eq -- "$1"; do
    tries=$((tries - 1))
    if [ $tries = 0 ]; then
      echo "The screen never showed '$1':" >&2
      term capture-pane -p >&2
      exit 1
    fi
    sleep 0.05
  done
}

# fresh [ROWS] gives a new shell on an empty screen, in the project ~/shop.
fresh() {
  term resize-window -x 80 -y "${1:-24}"
  term respawn-pane -k -c "$HOME/shop" "env PS1='\$ ' sh"
  await '^\$$'
}

# run COMMAND LAST-LINE types a command, and waits for that line and then for the prompt.
run() {
  enter "$1"
  await "$2"
  await '^\$$'
}

# shoot NAME TITLE draws the screen.
shoot() {
  term capture-pane -e -p | screens -title "$2" >/home/bin/shot
  cat /home/bin/shot >"$1.svg"
}

trap 'term kill-server; berth destroy --all --yes --discard --wait 30s >/dev/null' EXIT
screens -serve 127.0.0.1:8000 & # vLLM's port, so that no scene needs an endpoint
until ss -Hltn 'sport = 8000' | grep -q .; do kill -0 $! && sleep 0.05 || exit 1; done
term new-session -d -x 80 -y 24 sh \; set -g status off
# shellcheck source=cmd/berth/internal/screens/scenes.sh
. /home/bin/scenes
