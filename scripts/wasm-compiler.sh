#!/usr/bin/env bash
# wasm-compiler.sh FLAG...: prints the command of the clang that emcc runs, with the flags that it adds to these.
set -euo pipefail

wrapper=${EM_COMPILER_WRAPPER:-}
unset EM_COMPILER_WRAPPER # or emcc would count the compiler among its flags

version=$(em-config CLANG_ADD_VERSION 2>/dev/null || echo None)
clang=$(em-config LLVM_ROOT)/clang-$version
emcc -c -x c /dev/null -o /dev/null # which fills a new installation's sysroot
flags=$(emcc --cflags "$@")
printf '%s %q %s\n' "$wrapper" "${clang%-None}" "$flags"
