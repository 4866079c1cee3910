#!/usr/bin/env bash
# Builds a release for this machine's architecture into dist/: the package, the image as an archive, and their checksums.
#
#   scripts/release.sh v0.1.0 [OPTIONS FOR podman build]
set -euo pipefail
cd "$(dirname "$0")/.."

version=$(sed -n 's/^project(reckon VERSION \([0-9.]*\).*/\1/p' CMakeLists.txt)
chart_version=$(sed -n 's/^appVersion: "\?\([0-9.]*\).*/\1/p' deploy/helm/reckon/Chart.yaml)
if [[ ${1:-} != "v$version" || $chart_version != "$version" ]]; then
  echo "error: the tag is \"${1:-}\", but CMakeLists.txt has version $version and Chart.yaml $chart_version;" \
    "make them agree, and write the tag as v$version" >&2
  exit 2
fi

build=(podman build --file deploy/Containerfile "${@:2}")
image=localhost/reckon:$version
rm -rf dist
"${build[@]}" --target package --output dist .
# Podman's cache does not notice a new package in the folder.
"${build[@]}" --no-cache --build-context package=dist --tag "$image" .
podman run --rm --network none --env HF_HUB_OFFLINE=1 "$image" embed --jsonl /dev/null

architecture=$(podman image inspect --format '{{.Architecture}}' "$image")
podman save --format oci-archive --output "dist/reckon_${version}_$architecture.oci.tar" "$image"
cd dist
sha256sum reckon_* > "SHA256SUMS-$architecture"
ls
