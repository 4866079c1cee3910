#!/usr/bin/env bash
# Makes a minimal Debian 12 image from Debian's packages, for building Reckon's image where no registry can be reached.
# Pass its name to the build as BASE. It trusts the certificate authorities that this machine has added, such as a mirror's.
set -euo pipefail
name=${1:-localhost/reckon-base}

podman image exists "$name" && exit
archive=$(mktemp --suffix=.tar)
trap 'rm -f "$archive"' EXIT
own=/usr/local/share/ca-certificates
mmdebstrap --quiet --variant=apt --customize-hook="mkdir -p \"\$1\"$own" --customize-hook="sync-in $own $own" \
  bookworm "$archive"
podman import --quiet "$archive" "$name"
