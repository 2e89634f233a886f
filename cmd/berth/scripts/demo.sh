#!/bin/sh
# Onboards a sandbox called demo, and shows it at work. The argument is the berth to run.
set -eu
berth=${1:?usage: demo.sh PATH-OF-BERTH}

# show prints a command as it would be typed, and runs it.
show() {
  printf '\n$ %s' "$berth"
  for word; do
    case $word in
    *' '*) printf " '%s'" "$word" ;;
    *) printf ' %s' "$word" ;;
    esac
  done
  echo
  "$berth" "$@" </dev/null
}

demo_has() {
  case $("$berth" status demo --json) in
  *"$1"*) return 0 ;;
  *) return 1 ;;
  esac
}

# On a terminal the wizard asks. Naming a provider would replace the model of a demo that has one.
if [ -t 0 ] && [ -t 2 ]; then
  trap 'exit 130' INT # so that the shell outlasts berth, which has the terminal to restore
  printf '\n$ %s onboard demo\n' "$berth"
  "$berth" onboard demo
elif demo_has '"code": "no_such_sandbox"'; then
  show onboard demo --provider echo
else
  show onboard demo --resume
fi
show exec demo -- sh -c 'echo "I am $(id -un), in $PWD, on $(uname -s)."'
show ask demo 'Are you there?'

echo
if demo_has '"provider": "echo"'; then
  cat <<END
That answer came from echo, which only repeats the prompt. To attach a real model:
  $berth onboard demo --provider ollama --model MODEL
  $berth onboard demo --provider openai --model MODEL    # reads OPENAI_API_KEY
  $berth onboard --help                                  # the other providers
END
fi
cat <<END
To remove the demo:
  $berth destroy demo
To have \`berth\` on your PATH:
  make install
END
