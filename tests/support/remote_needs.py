import importlib.util
import subprocess
from functools import cache

from .needs import TOOLS, need

WEED = TOOLS / "seaweedfs" / "bin" / "weed"


@need
def obstore():
    """obstore"""
    return not importlib.util.find_spec("obstore")


@need
def seaweedfs():
    """SeaweedFS (make .tools/seaweedfs)"""
    return not WEED.exists()


@need
@cache
def dask():
    """Dask's distributed, and `unshare` to hide the project from its workers"""
    hide = "unshare --map-root-user --mount mount -t tmpfs none /tmp"
    return not importlib.util.find_spec("distributed") or subprocess.run(hide, shell=True).returncode != 0
