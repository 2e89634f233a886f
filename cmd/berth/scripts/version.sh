#!/bin/sh
# Prints the checkout's version in a form that both semver and dpkg take:
# 1.2.0 at the tag v1.2.0, 1.2.0+3.gCOMMIT three commits later, and 0.0.0+COUNT.gCOMMIT with no tag.
# It prints nothing where git cannot tell.
set -u

commit=$(git rev-parse --short HEAD 2>/dev/null) || exit 0
tag=$(git describe --tags --abbrev=0 --match 'v[0-9]*.[0-9]*.[0-9]*' 2>/dev/null)
count=$(git rev-list --count "${tag:+$tag..}HEAD")
dirty=$(git status --porcelain --untracked-files=no)

version=${tag:-v0.0.0}
if [ "$count" != 0 ] || [ -n "$dirty" ]; then
  version=$version+$count.g$commit${dirty:+.dirty}
fi
echo "${version#v}"
