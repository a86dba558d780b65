#!/usr/bin/env bash
# Prints the path of a Firefox that runs: $FIREFOX, or one on PATH.
set -euo pipefail

for name in "${FIREFOX:-}" firefox-esr firefox; do
    if path=$(command -v "$name") && "$path" --version >/dev/null 2>&1; then
        echo "$path"
        exit 0
    fi
done
echo "No Firefox was found. Install one, or name it with FIREFOX." >&2
exit 1
