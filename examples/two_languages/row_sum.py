import triton
import triton.language as tl


@triton.jit
def row_sum(x, sums, width, BLOCK: tl.constexpr):
    row, total = tl.program_id(0), tl.zeros([BLOCK], tl.float32)
    for start in range(0, width, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        total += tl.load(x + row * width + columns, columns < width, 0.0)
    tl.store(sums + row, tl.sum(total))
