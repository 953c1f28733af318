#!/bin/sh
# Builds and runs the example. Needs `orchestrate` on PATH, and PTO_ISA_ROOT or ASCEND_PYTHON for the PTO headers.
set -eu
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
${CXX:-c++} -std=c++17 -Wall -Wextra -I"$(orchestrate --include-dir)" "$here/main.cpp" -o "$work/task_graph" -ldl
"$work/task_graph" "$here/kernels"
