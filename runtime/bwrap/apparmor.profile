# Lets bubblewrap make user namespaces where AppArmor restricts them.
# It applies to every user of /usr/bin/bwrap on the machine.
abi <abi/4.0>,
include <tunables/global>

profile berth-bwrap /usr/bin/bwrap flags=(unconfined) {
  userns,
}
