import shutil

from .needs import TOOLS, need

OLDEST_CMAKE = TOOLS / "cmake-3.20" / "cmake" / "data" / "bin" / "cmake"
NEW_CMAKE_AND_LD = TOOLS / "new-cmake" / "bin"


@need
def cmake():
    """cmake, make and g++"""
    return not all(map(shutil.which, ["cmake", "make", "g++"]))


@need
def oldest_cmake():
    """CMake 3.20 (make .tools/cmake-3.20)"""
    return not OLDEST_CMAKE.exists()


@need
def new_cmake():
    """CMake 4 and ld 2.41 or later (make .tools/new-cmake)"""
    return not NEW_CMAKE_AND_LD.exists()


@need
def pkg_config():
    """pkg-config"""
    return not shutil.which("pkg-config")


@need
def aarch64():
    """aarch64-linux-gnu-g++ and qemu-aarch64"""
    return not all(map(shutil.which, ["aarch64-linux-gnu-g++", "qemu-aarch64"]))
