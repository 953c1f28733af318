version: 1

targets:
  cpu: {toolchain: host}

kernels:
  square:
    script: square.py
    function: square
    codegen_args: {length: 4}
    defines: {SQUARE_LENGTH: 4, SQUARE_TITLE: '"squares; in place"'}
    wrappers: [print_squares.cpp]
