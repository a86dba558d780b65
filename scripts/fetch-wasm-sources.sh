#!/usr/bin/env bash
# Puts the sources of protobuf-c, cJSON, libyaml and zlib, which the wasm build compiles, into the given folder.
# On Debian they come from the machine's own mirror; elsewhere, or if that fails, from upstream.
set -euo pipefail

mkdir -p "$1"
out=$(cd "$1" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

protobuf_c_url=https://github.com/protobuf-c/protobuf-c/releases/download/v1.4.1/protobuf-c-1.4.1.tar.gz
protobuf_c_sum=4cc4facd508172f3e0a4d3a8736225d472418aee35b4ad053384b137b220339f
cjson_url=https://github.com/DaveGamble/cJSON/archive/refs/tags/v1.7.19.tar.gz
cjson_sum=7fa616e3046edfa7a28a32d5f9eacfd23f92900fe1f8ccd988c1662f30454562
libyaml_url=https://github.com/yaml/libyaml/archive/refs/tags/0.2.5.tar.gz
libyaml_sum=fa240dbf262be053f3898006d502d514936c818e422afdcf33921c63bed9bf2e
zlib_url=https://github.com/madler/zlib/releases/download/v1.3.1/zlib-1.3.1.tar.gz
zlib_sum=9a93b2b7dfdac77ceba5a558a580e74667dd6fede4585b91eefb60f03b72df23
# Debian 12 has the same protobuf-c and libyaml archives, zlib 1.2.13, and cJSON 1.7.15 with its fixes as patches.
# The patches change with Debian's updates, so they are vouched for by its signed index and not by a sum here.
debian_release=bookworm
debian_cjson_sum=5308fd4bd90cef7aa060558514de6a1a4a0819974a26e6ed13973c5f624c24b2
debian_zlib_sum=71feb7947e3c00ef125f83b79a4e529bde31171e5babe48b391f06758d1ab0a1
debian_keyring=/usr/share/keyrings/debian-archive-keyring.gpg

# unpack ARCHIVE SHA256 FOLDER
unpack() {
    local sum
    sum=$({ sha256sum "$1" 2>/dev/null || shasum -a 256 "$1"; } | cut -d' ' -f1)
    [ "$sum" = "$2" ] || { echo "$1 has the checksum $sum, not $2." >&2 && return 1; }
    rm -rf "$3" && mkdir "$3" && tar -xf "$1" -C "$3" --strip-components=1
}

debian_mirror() {
    # shellcheck disable=SC2016 # apt expands these
    apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' 'Component: main' 2>/dev/null |
        awk -v release="$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" \
            '($1 == release || $1 == "stable") && !found { print $2; found = 1 }'
}

# apt runs on a list and a state folder of its own, so no system setting changes and root is not needed.
from_debian() {
    grep -qs '^ID=debian' /etc/os-release || return 1
    local mirror fix
    mirror=$(debian_mirror) && [ -n "$mirror" ] || return 1
    echo "Fetching the sources of protobuf-c, cJSON, libyaml and zlib from Debian's source packages"
    mkdir -p lists/partial cache empty
    echo "deb-src [signed-by=$debian_keyring] $mirror $debian_release main" >sources.list
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/empty"
        -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update &&
        "${apt[@]}" source --download-only {protobuf-c,cjson,libyaml,zlib}/"$debian_release" >/dev/null &&
        unpack protobuf-c_*.orig.tar.gz "$protobuf_c_sum" protobuf-c &&
        unpack cjson_*.orig.tar.gz "$debian_cjson_sum" cjson &&
        unpack libyaml_*.orig.tar.gz "$libyaml_sum" libyaml &&
        unpack zlib_*.orig.tar.bz2 "$debian_zlib_sum" zlib &&
        tar -xJf cjson_*.debian.tar.xz -C cjson || return 1
    while read -r fix; do
        patch --silent -d cjson -p1 -i "debian/patches/$fix" || return 1
    done < <(grep -Ev '^(#|$)' cjson/debian/patches/series)
}

from_upstream() {
    echo "Fetching the sources of protobuf-c, cJSON, libyaml and zlib from upstream"
    curl -fsSL --connect-timeout 20 -o protobuf-c.tar.gz "$protobuf_c_url" &&
        curl -fsSL --connect-timeout 20 -o cjson.tar.gz "$cjson_url" &&
        curl -fsSL --connect-timeout 20 -o libyaml.tar.gz "$libyaml_url" &&
        curl -fsSL --connect-timeout 20 -o zlib.tar.gz "$zlib_url" &&
        unpack protobuf-c.tar.gz "$protobuf_c_sum" protobuf-c &&
        unpack libyaml.tar.gz "$libyaml_sum" libyaml &&
        unpack zlib.tar.gz "$zlib_sum" zlib &&
        unpack cjson.tar.gz "$cjson_sum" cjson
}

if ! from_debian && ! from_upstream; then
    echo "The sources could not be fetched. Check the network, and run make again." >&2
    exit 1
fi

mkdir -p "$out/protobuf-c" "$out/yaml"
cp protobuf-c/protobuf-c/protobuf-c.[ch] "$out/protobuf-c/"
cp cjson/cJSON.[ch] zlib/*.[ch] libyaml/include/yaml.h "$out/"
cp libyaml/License libyaml/src/{api,parser,reader,scanner}.c "$out/yaml/"
# What libyaml's configure would define. It needs strdup, which plain C11 lacks.
cat - libyaml/src/yaml_private.h >"$out/yaml/yaml_private.h" <<'END'
#ifndef _XOPEN_SOURCE
#define _XOPEN_SOURCE 700
#endif
#define YAML_VERSION_MAJOR 0
#define YAML_VERSION_MINOR 2
#define YAML_VERSION_PATCH 5
#define YAML_VERSION_STRING "0.2.5"
END
