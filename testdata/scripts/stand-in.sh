#!/bin/sh
# Stands in for the system's programs in the tests of bubblewrap.sh, under the name of a link to it.
name=${0##*/}
case $name in
uname) echo "$SYSTEM" && exit ;;
id) echo "$USER_ID" && exit ;;
sudo | doas)
  call=$name
  if [ "$1" = -n ]; then call="$name -n" && shift; fi
  ;;
*) call="$name $*" ;;
esac

echo "+ $call"
case $call in
"${FAILING:-nothing}"*) exit 1 ;;
sudo* | doas*) exec "$@" ;;
*bubblewrap) ln -s "$0" "${0%/*}/bwrap" ;;
esac
