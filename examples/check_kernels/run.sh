#!/usr/bin/env bash
# Builds main.cpp from a target's exported lists alone, and runs it. Usage: run.sh generated/cpu
set -euo pipefail
target=${1:?usage: $0 TARGET_FOLDER}
here=$(dirname "$0")
for list in include_dirs definitions wrappers link_libraries; do
  mapfile -t "$list" < "$target/lists/$list.txt"
done
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
${CXX:-c++} -std=c++17 -O1 -Wall "${include_dirs[@]/#/-I}" -I"$here/../../wrappers" "${definitions[@]/#/-D}" \
  "$here/main.cpp" "${wrappers[@]}" "$target/libtilelang_kernels.a" "${link_libraries[@]}" -o "$scratch/check"
"$scratch/check"
