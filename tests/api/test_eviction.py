"""The run-time compile cache keeps to its size, and keeps what is in use."""

import os
import subprocess
import sys

import pytest
from support.project import source

# Makes a result of 10 kB for each name, with no compiler, and lives until its input closes.
USER = """
import os, sys
from orchestrator.api.object_cache import ObjectCache
for name in sys.argv[1:]:
    def make(folder):
        os.makedirs(folder)
        open(f"{folder}/made", "w").write(name * 10_000)
        return {name: f"{folder}/made"}, {}
    print(ObjectCache(None).get(name, name, make), flush=True)
sys.stdin.read()
"""


@pytest.fixture
def cache(project):
    project.env |= {"ORCHESTRATOR_COMPILE_CACHE": project.root / "cache", "ORCHESTRATOR_COMPILE_CACHE_SIZE": "38K"}
    return project.root / "cache"


def kept(cache):
    return "".join(sorted(path.name for path in cache.glob("objects/*/*")))


def test_the_least_recently_used_goes_first(project, cache):
    project.write("cache/objects/notes.txt", "not ours")
    for name in "abcad":
        project.execute([sys.executable, "-c", USER, name])
    assert kept(cache) == "acd" and (cache / "objects/notes.txt").exists()
    assert len(os.listdir(cache / "users")) == 1


def test_what_a_process_was_given_stays_until_it_ends(project, cache):
    project.env["ORCHESTRATOR_COMPILE_CACHE_SIZE"] = "1K"
    opened = project.execute([sys.executable, "-c", USER, "a"]).out.strip()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        open(opened) as file,
        subprocess.Popen([sys.executable, "-c", USER, "b"], env=project.environment(), **pipes) as user,
    ):
        user.stdout.readline()
        project.execute([sys.executable, "-c", USER, "c"])
        project.execute([sys.executable, "-c", USER, "d"])
        assert kept(cache) == "bd" and file.read() == "a" * 10_000
        user.kill()
    project.execute([sys.executable, "-c", USER, "e"])
    assert kept(cache) == "e" and len(os.listdir(cache / "requests")) == 1


@pytest.mark.cxx
def test_an_evicted_object_is_compiled_again(project, cache):
    project.env["ORCHESTRATOR_COMPILE_CACHE_SIZE"] = "0"
    first, second = (project.run("compile", project.write("k.cpp", source(n))).out.strip() for n in (1, 2))
    assert not os.path.exists(first) and os.path.exists(second)
    assert project.run("compile", project.write("k.cpp", source(1))).out.strip() == first and os.path.exists(first)
    message = project.run("compile", "k.cpp", env={"ORCHESTRATOR_COMPILE_CACHE_SIZE": "big"}, status=2).err
    assert "ORCHESTRATOR_COMPILE_CACHE_SIZE is 'big', which is not a size" in message
