"""Hand-written kernels that carry tensor metadata as lowering writes it, so that tests need no tilelang."""

import json


def tensor(*shape, dtype="float32", strides=None):
    return {"dtype": dtype, "shape": list(shape), "strides": strides}


def kernel(parameters, body, *tensors, before="", **more):
    metadata = f"// orchestrator: {json.dumps({'parameters': tensors, **more})}\n" if tensors else ""
    return f'{before}\nextern "C" int call({parameters}) {{ {body}; return 0; }}\n{metadata}'


def scaling(then="", factor="factor", **more):
    """out = x * factor, over a length that is known at run time."""
    body = f"for (int i = 0; i < n; ++i) out[i] = x[i] * {factor}; {then}"
    return kernel("float *x, float *out, float factor, int n", body, tensor("n"), tensor("n"), **more)
