#!/usr/bin/env bash
# find-python.sh VERSION [FOLDER]: prints the path of a working Python of that version, such as 3.10.
# If there is none and FOLDER is given, it installs one there: conda-forge's with micromamba, or else uv's.
set -euo pipefail
version=$1 folder=${2:-}

# The one on PATH may be a shim of pyenv's, which fails unless that version is selected.
find_one() {
    local pyenv=${PYENV_ROOT:-$(pyenv root 2>/dev/null || echo ~/.pyenv)} each
    for each in {/usr/bin/,}"python$version" "$pyenv/versions/$version".*/bin/python \
        "$(build/uv/bin/uv python find --system --no-project "$version" 2>/dev/null)" \
        "${folder:-/usr/local}"/{.,cpython-*}/bin/"python$version"; do
        "$each" -c 'import sys, venv; print(sys.executable)' 2>/dev/null && return
    done
    return 1
}

find_one && exit
[ -n "$folder" ] || exit 1

echo "About to install, into $folder/: Python $version" >&2
if command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$(realpath -m "$folder")" --override-channels --channel conda-forge "python=$version" >&2
else
    build/uv/bin/uv python install --quiet --no-bin --install-dir "$folder" "$version" >&2
fi
find_one
