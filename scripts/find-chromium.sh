#!/usr/bin/env bash
# Prints the path of a Chromium that runs: $CHROMIUM, one on PATH, or Playwright's own. The headless shell is twice as quick.
set -euo pipefail
cd "$(dirname "$0")/.."

playwrights() { node -p 'require("playwright-core").chromium.executablePath()' 2>/dev/null || true; }

for name in "${CHROMIUM:-}" chromium-headless-shell chromium chromium-browser google-chrome "$(playwrights)"; do
    if path=$(command -v "$name") && "$path" --version >/dev/null 2>&1; then
        echo "$path"
        exit 0
    fi
done
exit 1
