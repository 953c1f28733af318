version: 1

targets:
  cpu: {toolchain: host}

kernels:
  scale:
    script: scale.py
    function: scale
    variants:
      factor: [0.5, 2]
