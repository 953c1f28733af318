version: 1
targets: {cpu: {toolchain: host}}
include: [nowhere/*.yaml]

#> 3:11: `include` in include_matches_nothing.yaml matches no file: nowhere/*.yaml
