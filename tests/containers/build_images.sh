#!/usr/bin/env bash
# Builds the images of these tests from the package in build/: Reckon's own, and a host with systemd.
set -euo pipefail
cd "$(dirname "$0")/../.."

package=$(mktemp -d)
trap 'rm -r "$package"' EXIT
cp build/reckon_*.deb "$package"
build=(podman build --no-cache --network host --build-arg BASE=localhost/reckon-base --build-context package="$package")
"${build[@]}" --file deploy/Containerfile --tag localhost/reckon:test .
"${build[@]}" --file tests/containers/Containerfile.systemd --tag localhost/reckon-systemd:test tests/containers
