#!/bin/sh
# Makes localhost/nightfill-base, which stands in for python:3.14-slim-bookworm where no image can be pulled:
# Debian's minimal system, with conda-forge's Python in /usr/local. It needs root, debootstrap, micromamba and buildah.
set -eu

root=$(mktemp --directory)
container=$(buildah from scratch)
trap 'rm -rf --one-file-system "$root"; buildah rm "$container"' EXIT
chmod 755 "$root"

debootstrap --variant=minbase --include=ca-certificates,netbase bookworm "$root"
micromamba create --yes --quiet --prefix "$root/opt/python" --relocate-prefix /usr/local --always-copy \
    --override-channels --channel conda-forge "python=$(cat "$(dirname "$0")/../.python-version")" pip
rm -rf "$root/usr/local" "$root"/var/cache/apt/archives/*.deb
mv "$root/opt/python" "$root/usr/local"
cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/host.crt"  # pip then trusts what this machine does

buildah add --quiet "$container" "$root" /
buildah config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin --env PIP_CERT=/etc/ssl/host.crt "$container"
buildah commit --quiet "$container" localhost/nightfill-base
