#!/usr/bin/env bash
# Unpacks the distribution's Python for aarch64, with its libraries, into the given folder, for qemu to run.
# apt works in a state folder of its own, so no system setting changes and root is not needed.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists/partial,cache/archives/partial,empty}
touch "$work/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State::Lists=$work/lists"
    -o "Dir::State::Status=$work/status" -o "Dir::Cache=$work/cache" -o Debug::NoLocking=1
    -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)")
if grep -qs '^ID=ubuntu' /etc/os-release; then # which keeps that processor apart
    release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    echo "deb http://ports.ubuntu.com/ubuntu-ports $release main" >"$work/sources.list"
    apt+=(-o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/empty")
fi

echo "About to unpack, into $1/: this distribution's Python for aarch64"
# One unreachable third-party source should not stop the rest.
"${apt[@]}" update 2>/dev/null || :
"${apt[@]}" install -y --download-only --no-install-recommends python3 libstdc++6
rm -rf "$1"
for package in "$work"/cache/archives/*.deb; do
    dpkg-deb --extract "$package" "$1"
done
