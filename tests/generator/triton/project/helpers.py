import triton
import triton.language as tl

FACTOR = tl.constexpr(2)


@triton.jit
def doubled(value):
    return value * FACTOR
