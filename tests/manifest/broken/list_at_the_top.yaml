- version: 1

#> 1:1: the top of the manifest must be a mapping of `key: value` lines, but is a list
