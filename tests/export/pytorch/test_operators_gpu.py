"""Operators on a GPU: streams, CUDA graphs, and what a GPU would not survive."""

import importlib
import re
import shutil
import sys
import threading

import pytest
from support.needs import REPOSITORY
from support.project import Project

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.gpu, pytest.mark.cuda, pytest.mark.tilelang, pytest.mark.xdist_group("operators on a GPU")]

FILL = """
__global__ void fill(float *x) { x[threadIdx.x] = 7; }
extern "C" void call(float *x, int threads, cudaStream_t stream) { fill<<<1, threads, 0, stream>>>(x); }
"""


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    project = Project(shutil.copytree(REPOSITORY / "kernels", tmp_path_factory.mktemp("gpu") / "kernels"))
    project.write("fill.cu", FILL)
    matmul = {"script": "matmul.py", "function": "matmul", "codegen_args": {"on_gpu": True}, "outputs": "c"}
    kernels = {
        "matmul": matmul | {"variants": {"n": 256, "k": 128, "dtype": ["float16", "bfloat16"]}},
        "silu_mul": {"script": "elementwise.py", "function": "silu_mul"},
        "fill": {"source": "fill.cu"},
    }
    arch = "sm_{}{}".format(*torch.cuda.get_device_capability()).replace("90", "90a")
    project.manifest(kernels, {"gpu": {"toolchain": "cuda", "arch": arch}}, torch={"namespace": "gpu_ops"})
    project.build()
    sys.path.append(str(project.generated / "gpu/python"))
    return importlib.import_module("gpu_ops")


def operands(rows, dtype=torch.float16):
    return torch.randn(rows, 128, device="cuda", dtype=dtype), torch.randn(128, 256, device="cuda", dtype=dtype) / 11


def assert_product(c, a, b):
    torch.testing.assert_close(c, (a.float() @ b.float()).to(a.dtype), rtol=1e-2, atol=1e-2)


def test_the_dtype_chooses_in_any_thread(ops):
    for dtype in (torch.float16, torch.bfloat16):
        for rows in (0, 1, 333):
            a, b = operands(rows, dtype)
            assert_product(ops.matmul(a, b), a, b)
    results = []
    thread = threading.Thread(target=lambda: results.append(ops.matmul(a, b)))
    thread.start()
    thread.join()
    assert_product(*results, a, b)


def test_it_runs_on_the_current_stream(ops):
    (a, b), late = operands(64), torch.zeros(64, 128, device="cuda", dtype=torch.float16)
    ops.matmul(a, b)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)  # on any other stream, the product would be of zeros
        c = ops.matmul(late.copy_(a), b)
    torch.cuda.synchronize()
    assert_product(c, a, b)


def test_a_cuda_graph_replays_it(ops):
    (a, b), graph = operands(100, torch.bfloat16), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        c = ops.matmul(a, b)
    for _ in range(2):
        a.normal_()
        graph.replay()
        assert_product(c, a, b)


def test_opcheck_export_and_compiling_into_cuda_graphs(ops):
    gate, up, out = torch.randn(3, 1024, device="cuda")
    for op, arguments in [("matmul", operands(33)), ("silu_mul", (gate.clone(), up.clone(), out.clone(), 0.5))]:
        assert set(torch.library.opcheck(getattr(torch.ops.gpu_ops, op), arguments).values()) == {"SUCCESS"}

    class Layer(torch.nn.Module):
        def forward(self, a, b):
            return ops.matmul(a, b) if ops.matmul.supports(a, b) else None

    exported = torch.export.export(Layer(), operands(8), dynamic_shapes=({0: torch.export.Dim("rows")}, None))
    for layer in (exported.module(), torch.compile(Layer(), fullgraph=True, dynamic=True, mode="reduce-overhead")):
        for rows in (5, 5, 5, 200, 200, 200):
            a, b = operands(rows)
            assert_product(layer(a, b), a, b)


def test_a_wrong_call_is_an_error_and_the_gpu_stays_usable(ops):
    a, b = operands(9)
    shifted = torch.zeros(a.numel() + 1, device="cuda", dtype=a.dtype)[1:].view_as(a)
    for wrong, message in [(shifted, "'a' is not aligned to 16 bytes"), (a.cpu(), "'a' is on cpu")]:
        assert not ops.matmul.supports(wrong, b)
        with pytest.raises(RuntimeError, match=re.escape(message)):
            ops.matmul(wrong, b)
    x = torch.zeros(5000, device="cuda")
    with pytest.raises(RuntimeError, match=r"gpu_ops\.fill: its launch failed"):
        ops.fill(x, 5000)
    ops.fill(x, 3)
    assert x[:4].tolist() == [7, 7, 7, 0]
    assert_product(ops.matmul(a, b), a, b)
