#!/bin/sh
# Codegen-only tilelang-ascend (an aarch64-only wheel) on an x86-64 Debian 12 host.
# Usage: setup-tilelang-ascend.sh DIR     ->  DIR/bin/python
# Writes only under DIR: no dpkg architecture, no binfmt, nothing installed system-wide.
# The wheel is unmodified. torch, torch_npu and the Cython JIT launcher, which it imports
# but does not use for lowering, are replaced by stubs: tilelang.jit/compile cannot work.
set -eu
mkdir -p "${1:?usage: $0 DIR}"
D=$(cd "$1" && pwd)
mkdir -p "$D/apt/lists/partial" "$D/apt/none" "$D/debs" "$D/root" "$D/host" "$D/bin" "$D/stubs/torch/utils" "$D/stubs/torch/nn"

# 1. Debian packages, through a private apt state. The wheel is tagged manylinux2014 but
#    needs GLIBC_2.38 and GLIBCXX_3.4.32 (trixie), and CPython 3.11 (bookworm).
KEY=/usr/share/keyrings/debian-archive-keyring.gpg
MIRROR=${DEBIAN_MIRROR:-$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
    awk '$1 == "bookworm" { print $2; exit }')}
: "${MIRROR:?no Debian 12 source is configured: set DEBIAN_MIRROR}"
cat > "$D/apt/sources.list" <<EOT
deb [arch=arm64 signed-by=$KEY] $MIRROR bookworm main
deb [arch=arm64,amd64 signed-by=$KEY] $MIRROR trixie main
EOT
: > "$D/apt/status"
apt() {
    apt-get -q -o Dir::Etc::SourceList="$D/apt/sources.list" -o Dir::Etc::SourceParts="$D/apt/none" \
        -o Dir::State::Lists="$D/apt/lists" -o Dir::State::Status="$D/apt/status" -o Dir::Cache="$D/apt" \
        -o APT::Architectures::=amd64 -o APT::Architectures::=arm64 -o Acquire::Languages=none "$@"
}
apt update
cd "$D/debs"
apt download qemu-user:amd64/trixie \
    libc6:arm64/trixie libstdc++6:arm64/trixie libgcc-s1:arm64/trixie \
    python3.11-minimal:arm64/bookworm libpython3.11-minimal:arm64/bookworm libpython3.11-stdlib:arm64/bookworm \
    zlib1g:arm64/trixie libexpat1:arm64/trixie libffi8:arm64/trixie libssl3t64:arm64/trixie \
    libzstd1:arm64/trixie libbz2-1.0:arm64/trixie liblzma5:arm64/trixie libuuid1:arm64/trixie
for deb in *_arm64.deb; do dpkg-deb -x "$deb" "$D/root"; done
dpkg-deb --fsys-tarfile qemu-user_*_amd64.deb | tar -x -C "$D/host" ./usr/bin/qemu-aarch64  # static binary
ln -sfn usr/lib "$D/root/lib"

# 2. aarch64 wheels, unpacked by the host's pip.
SITE=$D/site
python3 -m pip install -q --disable-pip-version-check --no-deps --no-compile --upgrade --target "$SITE" \
    --only-binary=:all: --python-version 3.11 --implementation cp \
    --platform manylinux2014_aarch64 --platform manylinux_2_28_aarch64 \
    tilelang-ascend==0.1.4 numpy==1.26.4 ml_dtypes==0.5.1 psutil==7.0.0 \
    tqdm typing_extensions cloudpickle decorator attrs PyYAML

# 3. Stubs.
cat > "$D/stubs/torch/__init__.py" <<'EOT'
"""Not PyTorch: the names that tilelang-ascend touches while importing and lowering."""
class Tensor: pass
class device: pass
LongTensor = Tensor
def manual_seed(seed): pass  # kernel files often call these two as they are imported
def set_default_device(device): pass
from . import nn
class dtype:
    def __init__(self, name): self.name = name
    def __repr__(self): return "torch." + self.name
for _n in ("bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 bfloat16 float32 float64 "
           "float half int long float8_e4m3fn float8_e5m2").split():
    globals()[_n] = dtype(_n)
EOT
: > "$D/stubs/torch/utils/__init__.py"
echo 'to_dlpack = None' > "$D/stubs/torch/utils/dlpack.py"
echo 'class Module: pass' > "$D/stubs/torch/nn/__init__.py"
: > "$D/stubs/torch/nn/functional.py"  # only for kernel files that import it
: > "$D/stubs/torch_npu.py"
echo 'class CythonKernelWrapper: pass' > "$D/stubs/cython_wrapper.py"
# `import tilelang` compiles its Cython launcher unless this cache looks current.
CY=$SITE/tilelang/jit/adapter/cython
mkdir -p "$CY/.cycache/py311"
sha256sum < "$CY/cython_wrapper.pyx" | cut -d' ' -f1 > "$CY/.cycache/py311/md5.txt"
: > "$CY/.cycache/py311/cython_wrapper.so"
mkdir -p "$D/root/usr/lib/python3/dist-packages"
printf '%s\n' "$SITE" "$D/stubs" > "$D/root/usr/lib/python3/dist-packages/tilelang-ascend.pth"

# 4. The wrapper. -0 makes sys.executable the wrapper, so subprocesses work without binfmt.
cat > "$D/bin/python" <<EOT
#!/bin/sh
exec "$D/host/usr/bin/qemu-aarch64" -cpu cortex-a72 -L "$D/root" -0 "$D/bin/python" \\
    -E PYTHONHOME="$D/root/usr" -E OPENBLAS_NUM_THREADS=1 -U OPENBLAS_CORETYPE \\
    "$D/root/usr/bin/python3.11" "\$@"
EOT
chmod +x "$D/bin/python"
# The first import writes the .pyc files; without them every import is several times slower.
env -u PYTHONDONTWRITEBYTECODE "$D/bin/python" -c 'import tilelang, platform; print("tilelang-ascend", tilelang.__version__, platform.machine())'
