import shutil

from .needs import TOOLS, need

OLDEST_CMAKE = TOOLS / "cmake-3.20" / "cmake" / "data" / "bin" / "cmake"


@need
def cmake():
    """cmake, make and g++"""
    return not all(map(shutil.which, ["cmake", "make", "g++"]))


@need
def oldest_cmake():
    """CMake 3.20 (make .tools/cmake-3.20)"""
    return not OLDEST_CMAKE.exists()


@need
def pkg_config():
    """pkg-config"""
    return not shutil.which("pkg-config")


@need
def aarch64():
    """aarch64-linux-gnu-g++ and qemu-aarch64"""
    return not all(map(shutil.which, ["aarch64-linux-gnu-g++", "qemu-aarch64"]))
