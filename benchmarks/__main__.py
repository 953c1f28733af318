"""Runs the named benchmarks, or all of them."""

import pkgutil
import subprocess
import sys
from pathlib import Path

here = Path(__file__).parent
# By their text: importing a module that is no benchmark could load tilelang into this process.
known = [found.name for found in pkgutil.iter_modules([str(here)])]
known = [name for name in known if name != "__main__" and "\ndef run() -> None" in (here / f"{name}.py").read_text()]
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"there is no benchmark {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
for name in sys.argv[1:] or known:
    print(f"\n== {name}", flush=True)
    # Each in a process of its own, since a child's peak memory is never less than its parent's.
    subprocess.run([sys.executable, "-c", f"from benchmarks.{name} import run; run()"], cwd=here.parent, check=True)
