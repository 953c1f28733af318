"""Run this folder's program from a wheel, with no compiler:

orchestrate record -o shapes -- python serve.py
orchestrate wheel --name my-kernels --version 1.0
pip install dist/*.whl && ORCHESTRATOR_JIT=strict python serve.py
"""

import torch
from library import scale

for width in (4, 8):
    print(scale(width, 0.5)(torch.ones(3, width)).sum().item())
