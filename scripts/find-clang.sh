#!/usr/bin/env bash
# Prints a clang that can link libFuzzer. Debian names those of other packages only by their versions.
set -euo pipefail

for clang in clang $(compgen -c clang- | grep -E '^clang-[0-9]+$' | sort -Vru); do
    runtime=$("$clang" --print-runtime-dir 2>/dev/null) || continue
    compgen -G "$runtime/libclang_rt.fuzzer*" >/dev/null && echo "$clang" && exit
done
exit 1
