#!/usr/bin/env bash
# Makes sure that the system has what the named groups need: native, wasm, python, test, lint, fuzz, integration.
# On Debian and Ubuntu it installs what is missing; elsewhere, or with INSTALL_PACKAGES=no, it names it.
set -euo pipefail

python=${PYTHON:-python3}

have() { command -v "$1" >/dev/null; }
have_library() { pkg-config --exists "$1" 2>/dev/null; }
have_venv() { "$python" -c 'import ensurepip, venv' 2>/dev/null; }
have_libc_headers() { echo '#include <stdio.h>' | "$1" -E - >/dev/null 2>&1; }
have_python_headers() { [ -e "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))' 2>/dev/null)/Python.h" ]; }
have_nginx() { have nginx || [ -x /usr/sbin/nginx ]; }
have_firefox() { "$(dirname "$0")/find-firefox.sh" >/dev/null 2>&1; }
have_libfuzzer() { [ -n "${FUZZ_CC:-}" ] || "$(dirname "$0")/find-clang.sh" >/dev/null; }
have_browser() { "$(dirname "$0")/find-chromium.sh" >/dev/null; }

system_is() { [ -r /etc/os-release ] && grep -Eq "^ID(_LIKE)?=.*$1" /etc/os-release; }

missing=()
# need PACKAGE PROBE...
need() {
    local package=$1
    shift
    "$@" || [[ " ${missing[*]-} " == *" $package "* ]] || missing+=("$package")
}

for group in "$@"; do
    case $group in
    native)
        need gcc have "${CC:-cc}"
        need libc6-dev have_libc_headers "${CC:-cc}"
        need pkg-config have pkg-config
        need protobuf-c-compiler have protoc-c
        need libprotobuf-c-dev have_library libprotobuf-c
        need libcjson-dev have_library libcjson
        need libyaml-dev have_library yaml-0.1
        need zlib1g-dev have_library zlib
        ;;
    wasm)
        have node || { echo "Node 20.3 or later is needed: see https://nodejs.org." >&2 && exit 1; }
        node -e 'process.exit(process.versions.node.localeCompare("20.3", "en", { numeric: true }) < 0 ? 1 : 0)' ||
            { echo "Node 20.3 or later is needed, and this is $(node --version)." >&2 && exit 1; }
        need emscripten have "${EMCC:-emcc}"
        need protobuf-c-compiler have protoc-c
        need curl have curl
        need ca-certificates test -e /etc/ssl/certs -o -e /etc/ssl/cert.pem
        need patch have patch
        need xz-utils have xz
        need bzip2 have bzip2
        ;;
    test)
        need libcmocka-dev have_library cmocka
        need g++ have "${CXX:-c++}"
        need python3 have python3
        # Ubuntu has Chromium only as a snap; the Makefile gets Playwright's build there.
        system_is ubuntu || need chromium-headless-shell have_browser
        ;;
    lint)
        need libcmocka-dev have_library cmocka
        need shellcheck have shellcheck
        need python3-venv have_venv
        ;;
    python)
        ! have "$python" || "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
            { echo "Python 3.10 or later is needed: name one with make PYTHON=python3.10." >&2 && exit 1; }
        need python3-venv have_venv
        need python3-dev have_python_headers
        ;;
    fuzz)
        need clang have_libfuzzer
        need libclang-rt-dev have_libfuzzer
        ;;
    integration)
        "$0" fuzz
        need ccache have ccache
        need nginx-light have_nginx
        need gcc-aarch64-linux-gnu have aarch64-linux-gnu-gcc
        need libc6-dev-arm64-cross have_libc_headers aarch64-linux-gnu-gcc
        need qemu-user have qemu-aarch64
        # Ubuntu has Firefox only as a snap.
        system_is ubuntu || need firefox-esr have_firefox
        ;;
    *)
        echo "Unknown group: $group" >&2
        exit 2
        ;;
    esac
done

[ ${#missing[@]} -gt 0 ] || exit 0

if [ "${INSTALL_PACKAGES:-yes}" = no ] || ! system_is debian || ! have apt-get; then
    echo "These are missing (by their Debian names): ${missing[*]}" >&2
    echo "Install them with this system's package manager, and run make again." >&2
    exit 1
fi

as_root=(env DEBIAN_FRONTEND=noninteractive)
if [ "$(id -u)" -ne 0 ]; then
    have sudo || { echo "As root, run: apt-get install ${missing[*]}" >&2 && exit 1; }
    as_root=(sudo "${as_root[@]}")
fi

echo "About to install, with apt-get: ${missing[*]}"
# One unreachable third-party source should not stop the rest.
"${as_root[@]}" apt-get update -qq || echo "Some package lists could not be updated; trying with what there is." >&2
"${as_root[@]}" apt-get install -qq -y --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
