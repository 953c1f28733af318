
#> 1:1: the manifest is empty
