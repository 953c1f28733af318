"""Builds on a real Dask cluster, whose workers cannot see the project's folder."""

import itertools
import os
import signal
import subprocess
import sys

import pytest
from support import tritons
from support.ascend import StandInCann
from support.needs import REPOSITORY
from support.project import Project, script, source
from support.servers import HOST, DaskCluster, free_ports
from support.sharing import checkout, done_here, fill, warnings_of
from support.waiting import wait_until

from orchestrator.base.processes import process_info

pytestmark = [pytest.mark.dask, pytest.mark.cxx, pytest.mark.xdist_group("dask"), pytest.mark.slow]


@pytest.fixture(scope="module")
def hidden(tmp_path_factory):
    return tmp_path_factory.mktemp("client")


@pytest.fixture(scope="module")
def running(tmp_path_factory, hidden):
    cluster = DaskCluster(tmp_path_factory.mktemp("dask"), hidden)
    yield cluster
    cluster.stop()


@pytest.fixture
def cluster(running):
    """With the workers "one" and "two", whatever an earlier test did to them."""
    for name in running.workers.keys() - {"one", "two"}:
        running.kill_worker(name)
    running.add_workers(**{name: {"WORKER": name} for name in {"one", "two"} - running.workers.keys()})
    return running


@pytest.fixture
def project(hidden, tmp_path):
    return Project(hidden / tmp_path.name / "project")


def fill_for_workers(project, tmp_path, body="", **options):
    """Each run of the generator adds its worker's name, or "client", and its process id to the returned file."""
    fill(project, **options)
    runs = tmp_path / "runs"
    runs.touch()
    text = (project.root / "gen.py").read_text().splitlines()
    # Another program reads the variable, so that it is no input.
    report = f"os.system('echo $(printenv WORKER || echo client) %d >> {runs}' % os.getpid())\n{body}"
    project.write("gen.py", "\n".join(report if '"ran' in line else line for line in text) + "\n")
    return runs


def places(runs):
    return [line.split()[0] for line in runs.read_text().splitlines()]


def local_archive(project):
    other = checkout(project, project.root.with_name("local"))
    other.build()
    return other.archive().read_bytes()


@pytest.mark.triton
@pytest.mark.cuda
def test_the_cluster_builds_a_triton_kernel(project, cluster):
    project.run("init", "--triton")
    options = ["--set", f"gpu.python={tritons.NEWEST}"]
    result = project.build("--scheduler", cluster.address, *options)
    assert not done_here(result) and not warnings_of(result)
    (local := checkout(project, project.root.with_name("local"))).build(*options)
    assert local.archive("gpu").read_bytes() == project.archive("gpu").read_bytes()


def test_the_cluster_gives_the_archive_of_a_local_build(project, cluster, tmp_path):
    runs = fill_for_workers(project, tmp_path, variants=range(8))
    for worker in cluster.workers.values():
        assert not os.listdir(f"/proc/{worker.pid}/root{cluster.hidden}")
    result = project.build("--scheduler", cluster.address, "--cache", tmp_path / "cache")
    assert not done_here(result) and not warnings_of(result) and "10 remote" in result.out
    assert set(places(runs)) == {"one", "two"}
    assert project.archive().read_bytes() == local_archive(project)

    # What the workers read has come back.
    assert not project.build().steps
    project.write("include/size.h", "#define SIZE 2000\n")
    assert project.build("--scheduler", cluster.address).ran("compile") == ["hand (remote)"]
    project.write("data/tile.txt", "200\n")
    assert len(done_here(project.build())) == 9
    assert project.evaluate("gen_n1_call()", "hand_call()") == [211, 2001]

    # And it serves the cache, which then never asks for a worker.
    fill_for_workers(project, tmp_path, variants=range(8))
    assert "10 cached" in project.build("--scheduler", cluster.address, "--cache", tmp_path / "cache").out


def test_a_worker_is_killed_in_mid_build(project, cluster, tmp_path):
    gate = tmp_path / "gate"
    wait = f"os.system('until test -e {gate}; do sleep 0.05; done')"
    runs = fill_for_workers(project, tmp_path, wait, variants=range(6))
    build = project.start("build", "-j", "6", "--scheduler", cluster.address)
    wait_until(lambda: set(places(runs)) == {"one", "two"})
    orphan = int(dict(map(str.split, runs.read_text().splitlines()))["two"])
    cluster.kill_worker("two")
    wait_until(lambda: not process_info(orphan))
    gate.touch()
    output = build.communicate()[0]
    assert build.returncode == 0 and "8 remote" in output, output
    assert sorted(places(runs)) == ["one"] * 6 + ["two"]
    assert project.archive().read_bytes() == local_archive(project)


def test_ctrl_c_ends_the_remote_steps(project, cluster, tmp_path):
    runs = fill_for_workers(project, tmp_path, "import time; time.sleep(600)", variants=range(6))
    build = project.start("build", "-j", "6", "--scheduler", cluster.address)
    wait_until(lambda: len(places(runs)) == 2)
    os.killpg(build.pid, signal.SIGINT)
    assert "interrupted" in build.communicate()[0] and build.returncode == 130
    wait_until(lambda: not any(process_info(int(line.split()[1])) for line in runs.read_text().splitlines()), 20)
    assert "client" not in places(runs)


def test_watch_sends_each_edit(project, cluster, tmp_path):
    fill_for_workers(project, tmp_path, "value += len(os.listdir('data'))")
    project.write("data/spare", "")
    edits = [lambda: project.write("helper.py", "VALUE = 20\n"), (project.root / "data/spare").unlink, lambda: None]
    with project.start("build", "--watch", "--scheduler", cluster.address) as watch:
        try:
            for expected, edit in zip([113, 123, 122], edits, strict=True):
                output = "".join(itertools.takewhile(lambda line: "watching" not in line, watch.stdout))
                assert output.count("(remote)") >= 3 and "warning" not in output, output
                assert project.evaluate("gen_n1_call()") == [expected]
                edit()
        finally:
            watch.terminate()


def test_side_outputs_come_back_and_a_generator_with_unknown_inputs_stays_here(project, cluster):
    body = """
        open(os.path.dirname(args.output) + "/beside.h", "w").write("1")
        open("here.h", "w").write("+ 2")
        value = '\\n#include "beside.h"\\n#include "here.h"\\n'
    """
    project.write("gen.py", script(body))
    project.write("runs.py", script("os.system('true')"))
    project.manifest({"gen": {"script": "gen.py"}, "runs": {"script": "runs.py"}})
    assert project.build("--scheduler", cluster.address).ran("codegen") == ["gen (remote)", "runs"]
    assert project.value("gen") == 3


def test_failures_read_as_local_ones_do(project, cluster):
    project.write("gen.py", script("raise ValueError('no such tile')"))
    project.write("hand.cpp", source("undeclared"))
    project.manifest({"gen": {"script": "gen.py"}, "hand": {"source": "hand.cpp"}})
    local, remote = (project.build("-k", *more, status=1).err for more in ([], ["--scheduler", cluster.address]))
    assert "no such tile" in remote and "undeclared" in remote
    assert sorted(remote.splitlines()[:-1]) == sorted(local.splitlines()[:-1])


def test_what_a_worker_cannot_do_as_we_would_runs_here(project, cluster):
    project.write("large.txt", "5" + " " * 100_000)
    project.write("../beside.txt", "6")
    project.env |= {"TILE": "7", "API_TOKEN": "12345678", "LICENCE": "9"}
    bodies = {
        "large": "value = int(open('large.txt').read())",
        "optional": "value = open('../beside.txt').read() if os.path.exists('../beside.txt') else -1",
        "variable": "value = os.environ.get('TILE', -1)",
        "unnamed": "value = os.environ.get('LICENCE', -1)",
        "unset": "value = len(os.environ.get('WORKER', ''))",
        "secret": "value = len(os.environ.get('API_TOKEN', ''))",
        "path": "value = 'sizeof \"%s\"' % os.getcwd()",
    }
    for name, body in bodies.items():
        project.write(f"{name}_gen.py", script(body))
    target = {"toolchain": "host", "env": {"TILE": "${TILE}"}}
    project.manifest({name: {"script": f"{name}_gen.py"} for name in bodies}, {"cpu": target})
    result = project.build("--scheduler", cluster.address, "--snapshot-limit", "50K")
    assert done_here(result) == [f"codegen {name}" for name in ("large", "optional", "path", "secret", "unnamed")]
    assert project.evaluate(*(f"{name}_call()" for name in bodies)) == [5, 6, 7, 9, 0, 8, len(str(project.root)) + 1]
    for cause in ("large.txt did not travel", "beside.txt did not travel", "API_TOKEN", "absolute path"):
        assert cause in result.err
    assert "put `LICENCE: ${LICENCE}` in the target's `env`" in result.err
    assert not warnings_of(project.build())


def test_a_repository_travels_without_what_git_ignores(project, cluster):
    project.write("../common/util.py", "VALUE = 3\n")
    project.write("../.gitignore", "*.private\n")
    project.write("key.private", "do not send")
    project.write(".env", "do not send")
    (project.root / "common").symlink_to("../common")
    project.write("gen.py", script("from common.util import VALUE as value"))
    project.manifest({"gen": {"script": "gen.py"}})
    project.execute(["git", "init", "--quiet", ".."])
    assert not done_here(project.build("--scheduler", cluster.address)) and project.value("gen") == 3
    sent = [path.read_bytes() for path in cluster.folder.glob("*/**/orchestrator/*")]
    assert b"VALUE = 3\n" in sent and b"do not send" not in sent


def test_workers_with_other_tools_are_not_used(project, cluster, tmp_path):
    tools = Project(tmp_path / "tools")
    tools.write("bin/c++", f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\nexec g++ "$@"\n').chmod(0o755)
    tools.write("lib/tilelang/__init__.py", "")
    tools.write("lib/tilelang/src/empty.h", "")
    python = tools.write("bin/python", f'#!/bin/sh\nPYTHONPATH={tools.root}/lib exec {sys.executable} "$@"\n')
    python.chmod(0o755)
    (tools.root / "own").mkdir()
    (tools.root / "own/python-for-kernels").symlink_to(python)
    for name in ("one", "two"):
        tools.write(f"{name}/python-for-kernels", f'#!/bin/sh\nexec {sys.executable} "$@"\n').chmod(0o755)
        cluster.kill_worker(name)
    path = os.environ["PATH"]
    cluster.add_workers(
        compiler={"WORKER": "compiler", "PATH": f"{tools.root}/bin:{tools.root}/one:{path}"},
        tilelang={"WORKER": "tilelang", "PATH": f"{tools.root}/own:{path}"},
    )
    runs = fill_for_workers(project, tmp_path, variants=range(4))
    arguments = ["--scheduler", cluster.address, "--set", "cpu.python=python-for-kernels"]
    result = project.build(*arguments, env={"PATH": f"{tools.root}/two:{path}"})
    assert "not used for compiling cpu: it has another compiler" in result.err
    assert "not used for generating or compiling cpu: it has another tilelang" in result.err
    assert places(runs) == ["compiler"] * 4 and " -c " not in (tmp_path / "calls").read_text()
    assert [step.split()[0] for step in done_here(result)] == ["compile"] * 2


@pytest.mark.tilelang
def test_tilelang_stays_warm_on_a_worker(project, cluster, tmp_path):
    cluster.kill_worker("two")
    servers = tmp_path / "servers"
    text = (REPOSITORY / "kernels/elementwise.py").read_text()
    project.write("add.py", f"{text}\nimport os\nopen({str(servers)!r}, 'a').write('%d ' % os.getppid())\n")
    project.manifest({name: {"script": "add.py", "function": name} for name in ("vector_add", "silu_mul")})
    result = project.build("--scheduler", cluster.address)
    assert not done_here(result) and not warnings_of(result)
    first, second = servers.read_text().split()
    modes = list(project.generated.glob(".orchestrate/modes/*"))
    assert first == second and not modes
    assert project.archive().read_bytes() == local_archive(project)


@pytest.mark.lld
def test_ascend_compiles_are_shared_too(project, cluster, tmp_path):
    cann = StandInCann(tmp_path / "cann")
    project.env |= cann.env | {"ORCHESTRATOR_CACHE": tmp_path / "cache"}
    kernel = '#include "acl/acl.h"\nextern "C" __global__ __aicore__ void %s(__gm__ uint8_t *x) { x[0] = 1; }\n'
    project.write("device.cpp", kernel % "kernel_entry")
    project.write("launched.cpp", kernel % "call")
    kernels = {
        "device": {"source": "device.cpp", "func_id": 0, "core": "aiv", "targets": ["aicore"]},
        "launched": {"source": "launched.cpp", "targets": ["ascendc"]},
    }
    project.manifest(kernels, {name: {"toolchain": name, "arch": "a3"} for name in ("aicore", "ascendc")})
    result = project.build("--scheduler", cluster.address)
    assert "2 remote" in result.out, result.err
    cached, local = (checkout(project, project.root.with_name(name)) for name in ("cached", "local"))
    assert "2 cached" in cached.build().out
    local.build("--no-cache")
    for target in ("aicore", "ascendc"):
        assert len({each.archive(target).read_bytes() for each in (project, cached, local)}) == 1


def test_without_a_scheduler_the_build_is_local(project):
    fill(project)
    result = project.build("--scheduler", f"nonsense://{HOST}:{free_ports(1)[0]}")
    assert len(done_here(result)) == 4 and ["cannot be reached" in line for line in warnings_of(result)] == [True]


def test_tls_and_a_scheduler_that_is_killed(project, hidden, tmp_path):
    key, certificate, gate = tmp_path / "key.pem", tmp_path / "cert.pem", tmp_path / "gate"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /CN=tests"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    prefix = "DASK_DISTRIBUTED__COMM__"
    project.env |= {f"{prefix}REQUIRE_ENCRYPTION": "True", f"{prefix}TLS__CA_FILE": certificate}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        project.env |= {f"{prefix}TLS__{role}__KEY": key, f"{prefix}TLS__{role}__CERT": certificate}
    cluster = DaskCluster(tmp_path, hidden, "tls", project.env)
    try:
        cluster.add_workers(one={"WORKER": "one"})
        runs = fill_for_workers(project, tmp_path, f"os.system('until test -e {gate}; do sleep 0.05; done')")
        build = project.start("build", "--scheduler", cluster.address)
        wait_until(lambda: places(runs) == ["one"])
        cluster.scheduler.kill()
        gate.touch()
        output = build.communicate()[0]
    finally:
        cluster.stop()
    assert build.returncode == 0 and output.count("warning:") == 1 and "was lost" in output, output
    assert project.evaluate("gen_n2_call()") == [112]


@pytest.mark.tilelang
def test_a_winner_is_held_to_its_checked_code_on_a_worker_too(project, cluster):
    project.write("gen.py", script("value = f'{value} + ONE'; value = '\\n#include \"one.h\"\\n' + value"))
    project.write("one.h", "#define ONE 1")
    project.write("check.py", "import orchestrator\ndef check(): yield orchestrator.Case(returns=3)")
    project.manifest({"gen": {"script": "gen.py", "tune": {"n": [1, 2]}, "check": "check.py:check"}})
    project.run("tune", "--scheduler", cluster.address)
    assert not done_here(project.build("--scheduler", cluster.address)) and project.value("gen") == 3
    project.write("one.h", "#define ONE (1)")
    assert "has rejected its default (n=1)" in project.build("--scheduler", cluster.address, status=1).err
