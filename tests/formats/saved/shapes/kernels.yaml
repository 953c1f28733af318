# `orchestrate record` adds the kernels that it discovers here, and keeps your edits.
# To build more than it saw, give a kernel `variants: {NAME: [VALUE, ...]}`. That is crossed with its rows.
version: 1
kernels:
  main_saved:
    saved: main_saved
    targets: [cpu]
