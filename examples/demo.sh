#!/bin/sh
# Takes demo.mlir through the five core behaviours, one at a time, and shows what each changes.
set -eu
examples=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d)"
trap 'rm -r "$PWD"' EXIT

npu-opt "$examples/demo.mlir" -o before.mlir
cat before.mlir

step() {
    printf '\n== %s\n   npu-opt -p %s\n\n' "$1" "$2"
    npu-opt before.mlir -p "$2" -o after.mlir
    if diff before.mlir after.mlir >changes; then
        echo "error: $2 changed nothing" >&2
        exit 1
    fi
    sed -n 's/^< */- /p; s/^> */+ /p' changes
    mv after.mlir before.mlir
}

step "Pack shape inference: the operands' sizes merge, so seq is 8" npu-infer-shapes
step "Rank folding" npu-fold
step "Auto-cast: this chip adds bf16 in f32" 'npu-auto-cast{device=ascend910b}'
step "Load analysis: two breaks and a strided tail" npu-analyze-loads
step "StartOfSequence: every op comes after the marker" npu-start-of-sequence

printf '\n== All at once, with the results checked after each pass\n'
set -- -O2 --device ascend910b -p npu-analyze-loads --profile --check
printf '   npu-opt examples/demo.mlir %s\n\n' "$*"
npu-opt "$examples/demo.mlir" "$@"
