#!/usr/bin/env bash
# Pushes the archives that scripts/release.sh made, one for each architecture, as one image.
#
#   scripts/publish_image.sh docker://registry.example.com/reckon:0.1.0 dist/*.oci.tar
set -euo pipefail

list=localhost/reckon-release-$$
podman manifest create "$list" > /dev/null
trap 'podman manifest rm "$list" > /dev/null' EXIT
for archive in "${@:2}"; do podman manifest add "$list" "oci-archive:$archive"; done
podman manifest push --all "$list" "$1"
