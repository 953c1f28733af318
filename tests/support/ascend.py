"""tilelang-ascend under emulation, and a stand-in for CANN, whose compilers cannot be had."""

import json
import os
import shutil
import sys
from pathlib import Path

from .needs import TOOLS, need

ASCEND_PYTHON = os.environ.get("ASCEND_PYTHON", str(TOOLS / "tilelang-ascend" / "bin" / "python"))
TORCH_NPU = TOOLS / "torch-npu" / "torch_npu"
_ROOTS = "ASCEND_HOME_PATH ASCEND_HOME ASCEND_TOOLKIT_HOME NPU_HOME_PATH NPU_TOOLKIT_HOME"
NO_CANN = dict.fromkeys([*_ROOTS.split(), "BISHENG_HOME", "PTO_ISA_ROOT", "TL_ROOT"])


@need
def tilelang_ascend():
    """tilelang-ascend (make ascend-env)"""
    return not shutil.which(ASCEND_PYTHON)


@need
def torch_npu():
    """the torch-npu headers (make tools)"""
    return not TORCH_NPU.is_dir()


@need
def lld():
    """ld.lld-19"""
    return not shutil.which("ld.lld-19")


# Records its arguments, and has g++ compile the source as plain C++, each launch as a plain call.
_COMPILER = """\
#!{python} -IS
import json, os, re, subprocess, sys
arguments = sys.argv[1:]
if arguments == ["--version"]:
    sys.exit(print("stand-in for the CANN compiler 1.0"))
if {rejects_md} and "-MD" in arguments:
    sys.exit("error: unsupported option '-MD'")
source, output = arguments[arguments.index("-c") + 1], arguments[arguments.index("-o") + 1]
if os.path.getsize(source):
    with open({log!r}, "a") as log:
        print(json.dumps([os.path.basename(sys.argv[0]), *arguments]), file=log)
pairs = zip(["", *arguments], arguments)
kept = [a for before, a in pairs if re.match("-[IDM]|-iquote", a) or before in ("-MF", "-iquote")]
empty = [f"-D{{word}}=" for word in ("__global__", "__aicore__", "AICORE", "__gm__")]
text = subprocess.check_output(["g++", "-E", "-x", "c++", *empty, *kept, source], text=True)
compile = ["g++", "-fPIC", "-x", "c++", "-fpreprocessed", "-c", "-", "-o", output]
sys.exit(subprocess.run(compile, input=re.sub("<<<.*?>>>", "", text), text=True).returncode)
"""
_LIBRARIES = "ascendc_runtime tiling_api ascendcl runtime platform c_sec ascend_dump profapi mmpa".split()
_LIBRARIES += ["error_manager", "unified_dlog"]


class StandInCann:
    def __init__(self, root, compilers=("bin/bisheng", "bin/ccec"), rejects_md=False):
        self.root = Path(root)
        self.log = self.root / "calls.jsonl"
        self.pto = self.root.with_name("pto-isa")
        self._write("include/acl/acl.h", "#include <stdint.h>\ntypedef void *aclrtStream;\nuint64_t g_tilingKey = 1;\n")
        self._write(self.pto / "include/pto/pto-inst.hpp", "#include <stdint.h>\n")
        for library in _LIBRARIES:
            self._write(f"lib64/lib{library}.a", "!<arch>\n")
        for compiler in compilers:
            text = _COMPILER.format(python=sys.executable, log=str(self.log), rejects_md=rejects_md)
            self._write(compiler, text).chmod(0o755)
        if linker := shutil.which("ld.lld-19"):
            (self.root / "bin").mkdir(exist_ok=True)
            (self.root / "bin" / "ld.lld").symlink_to(linker)
        self.env = {**NO_CANN, "ASCEND_HOME_PATH": self.root, "PTO_ISA_ROOT": self.pto}

    def _write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def calls(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]
