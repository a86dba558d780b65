#!/usr/bin/env bash
# make-venv.sh FOLDER REQUIREMENTS PYTHON [OPTIONS OF UV]: makes an environment anew. uv fills it, several times as fast as pip.
set -euo pipefail
folder=$1 requirements=$2 python=$3
shift 3

echo "About to install, into $folder/: the Python packages in $requirements"
rm -rf "$folder"
"$python" -m venv --without-pip "$folder"

# uv does not read pip's settings, and a mirror is the one that matters.
index=${PIP_INDEX_URL:-$(build/uv/bin/pip config get global.index-url 2>/dev/null || true)}
UV_HTTP_TIMEOUT=${UV_HTTP_TIMEOUT:-300} build/uv/bin/uv pip install --quiet --python "$folder/bin/python" \
    ${index:+--default-index "$index"} --requirements "$requirements" "$@"
