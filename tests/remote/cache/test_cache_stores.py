"""The shared cache behind a URL, and stores that misbehave."""

import base64
import json

import pytest
from support.project import script
from support.servers import HOST, Seaweed, WebStore, free_ports
from support.sharing import check_second_checkout, checkout, done_here, fill, warnings_of
from support.waiting import wait_until


def with_seaweedfs(test):
    for mark in (pytest.mark.cxx, pytest.mark.obstore, pytest.mark.seaweedfs, pytest.mark.xdist_group("seaweedfs")):
        test = mark(test)
    return test


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """Two, started together since that takes a while. One is there to be killed."""
    started = [Seaweed(tmp_path_factory.mktemp("seaweed")) for _ in range(2)]
    try:
        for server in started:
            server.wait_until_ready()
        yield started
    finally:
        for server in started:
            server.stop()


@pytest.fixture
def web():
    with WebStore() as store:
        yield store
        store.shutdown()


def generate(project, cache, variants=2, **options):
    project.write("gen.py", script())
    project.manifest({"gen": {"script": "gen.py", "variants": {"n": list(range(variants))}}})
    return project.build("--until", "codegen", "-j", "1", "--cache", cache, **options)


def s3_at(endpoint):
    unset = dict.fromkeys(["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"])
    return unset | {"AWS_ENDPOINT": endpoint, "AWS_ACCESS_KEY_ID": "team", "AWS_SECRET_ACCESS_KEY": "made-up-secret"}


def assert_nowhere(secret, result, project):
    assert secret not in result.out + result.err
    assert not [path for path in project.root.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]


@with_seaweedfs
@pytest.mark.slow
def test_a_second_checkout_builds_from_s3(project, servers):
    project.env |= servers[0].env
    check_second_checkout(project, "s3://team/second")
    project.root.mkdir()
    assert json.loads(project.run("cache", "stats", "--json", "--cache", "s3://team/second").out)["results"] == 18
    project.run("cache", "--cache", "s3://team/second", "prune", "--max-size", "0")
    assert "0 results in 0 objects" in project.run("cache", "stats", "--cache", "s3://team/second").out


@with_seaweedfs
@pytest.mark.slow
def test_webdav(project, servers):
    with servers[0].webdav() as url:
        project.env["ORCHESTRATOR_CACHE"] = cache = f"{url}/shared/cache"
        assert "0 results" in project.run("cache", "stats").out
        assert not warnings_of(generate(project, cache))
        project.run("clean")
        assert "2 cached" in generate(project, cache).out
        assert "2 results" in project.run("cache", "stats").out
        project.run("cache", "prune", "--max-size", "0")
        assert "0 results in 0 objects" in project.run("cache", "stats").out


@with_seaweedfs
@pytest.mark.slow
def test_s3_is_killed_in_mid_build(project, servers, tmp_path):
    gate = tmp_path / "gate"
    project.env |= servers[1].env
    runs = fill(project, f"os.system('until test -e {gate}; do sleep 0.05; done')", variants=range(4))
    build = project.start("build", "-j", "2", "--cache", "s3://team/killed")
    wait_until(runs.read_text)
    servers[1].stop()
    gate.touch()
    output = build.communicate()[0]
    assert build.returncode == 0 and output.count("warning:") == 1 and "s3://team/killed" in output
    other = checkout(project, tmp_path / "other")
    other.build()
    assert project.archive().read_bytes() == other.archive().read_bytes()


@with_seaweedfs
@pytest.mark.slow
def test_s3_credentials_that_may_only_read_or_are_wrong(project, servers):
    project.env |= servers[0].env
    generate(project, "s3://team/keys", variants=1)
    project.run("clean")
    result = generate(project, "s3://team/keys", variants=3, env={"AWS_ACCESS_KEY_ID": "reader"})
    assert len(done_here(result)) == 2 and "1 cached" in result.out
    assert ["cannot be written" in line for line in warnings_of(result)] == [True]
    assert_nowhere(Seaweed.SECRET, result, project)
    project.run("clean")
    result = generate(project, "s3://team/keys", env={"AWS_SECRET_ACCESS_KEY": "a-wrong-secret"})
    assert len(warnings_of(result)) == 1 and "403" in result.err
    assert_nowhere("a-wrong-secret", result, project)


@pytest.mark.obstore
@pytest.mark.cxx
@pytest.mark.slow
class TestWeb:
    def test_a_password_in_the_url_is_sent_and_never_shown(self, project, web):
        url, login = web.url.replace("://", "://team:open%2Fsesame@"), base64.b64encode(b"team:open/sesame").decode()
        generate(project, url)
        project.run("clean")
        assert not done_here(generate(project, url)) and web.logins == {f"Basic {login}"}
        project.run("clean")
        web.refusals["GET"] = 401
        result = generate(project, url)
        assert len(warnings_of(result)) == 1 and web.url in result.err
        for secret in ("sesame", login):
            assert_nowhere(secret, result, project)

    @pytest.mark.parametrize(("code", "is_a_miss"), [("AccessDenied", True), ("SignatureDoesNotMatch", False)])
    def test_s3_denies_a_missing_key_to_a_caller_that_may_not_list(self, project, web, code, is_a_miss):
        project.env |= s3_at(web.url.removesuffix("/cache"))
        web.missing = 403, f"<Error><Code>{code}</Code></Error>".encode()
        assert (not warnings_of(generate(project, "s3://team/unlisted"))) == is_a_miss
        project.run("clean")
        assert ("2 cached" in generate(project, "s3://team/unlisted").out) == is_a_miss

    def test_the_services_own_proxy_variable_is_honoured(self, project, web):
        closed = f"http://{HOST}:{free_ports(1)[0]}"
        project.env |= s3_at(closed) | {"AWS_PROXY_URL": web.url.removesuffix("/cache")}
        assert not warnings_of(generate(project, "s3://team/proxied"))
        assert web.objects and all(path.startswith(f"{closed}/team/proxied/") for path in web.objects)

    def test_a_full_store_still_serves(self, project, web):
        generate(project, web.url, variants=1)
        project.run("clean")
        web.refusals["PUT"] = 507
        result = generate(project, web.url, variants=4)
        assert "1 cached" in result.out and len(warnings_of(result)) == 1
        assert not warnings_of(generate(project, web.url, variants=4))

    @pytest.mark.parametrize(("delay", "most_requests"), [(600, 1), (1.2, 3)], ids=["silent", "slow"])
    def test_a_slow_store_is_given_up(self, project, web, delay, most_requests):
        web.delay = delay
        result = generate(project, web.url, variants=6, env={"ORCHESTRATOR_CACHE_TIMEOUT": "1.5"})
        assert len(done_here(result)) == 6 and len(warnings_of(result)) == 1
        assert len(web.requests) <= most_requests


@pytest.mark.cxx
@pytest.mark.parametrize(
    ("cache", "cause"),
    [
        pytest.param(f"http://{HOST}:{{port}}/cache", "cannot be used", marks=pytest.mark.obstore),
        pytest.param(f"http://{HOST}:{{port}}/cache?sig=hidden", "credentials", marks=pytest.mark.obstore),
        ("ftp://user:hidden@nowhere/cache", "s3://"),
        ("gen.py/cache", "Not a directory"),
    ],
)
def test_a_store_that_cannot_work_costs_one_warning(project, cache, cause):
    cache = cache.format(port=free_ports(1)[0])
    result = generate(project, cache)
    assert len(done_here(result)) == 2 and len(warnings_of(result)) == 1 and cause in result.err
    stats = project.run("cache", "stats", "--cache", cache, status=None)
    assert stats.status and stats.err.startswith("error: the cache") and "hidden" not in result.err + stats.err


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["stats"], "set ORCHESTRATOR_CACHE"),
        (["prune", "--cache", "x"], "--max-size"),
        (["prune", "--cache", "x", "--max-size", "big"], "20G"),
        (["prune", "--cache", "x", "--older-than", "30"], "30d"),
    ],
)
def test_mistakes_on_the_command_line(project, arguments, advice):
    assert advice in project.run("cache", *arguments, status=2).err
