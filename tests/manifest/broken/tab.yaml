version: 1
targets: {cpu: {toolchain: host}}
kernels:
	k: {script: gen.py}

#> 4:1: indented with a tab
