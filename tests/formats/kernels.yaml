# shapes/ and tuned/ hold format 1, as users have committed it. Never change them; a new format gets a new sample.
version: 1
targets:
  cpu: {toolchain: host}
kernels:
  k:
    source: k.cpp
    flags: ["-DN={n}", "-DTILE={tile}"]
    variants_from: shapes/k.json
    tune: {tile: [1, 2, 4]}
  # Its results also say what they were checked on.
  checked:
    source: k.cpp
    flags: ["-DN={n}", "-DTILE={tile}"]
    variants: {n: [10]}
    tune: {tile: [1, 2, 4]}
    check: check.py:only_tile_4
