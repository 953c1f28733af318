version: 1
library: sample
macro_prefix: TL
symbol_prefix: s_
targets:
  cpu: {toolchain: host, link_libraries: [dl]}
kernels:
  answer:
    source: answer.cpp
    entry: run
    entry_macro: ANSWER
    cmake_name: the_answer
    defines: {WIDTH: 64, GREETING: '"two words"'}
    wrappers: [wrapper.cpp]
  scale:
    script: scale.py
    variants:
      width: {from: 2, to: 4, step: 2}
      factor: [1e-6, 2.5]
    exclude: [{width: 4, factor: 2.5}]
    dispatch: {width: at_least, factor: exact}
    check: checks.py:scale
