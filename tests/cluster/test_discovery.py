"""Replicas from DNS and from a real Kubernetes API server."""

import collections
import contextlib
import json
import threading

import pytest
from fake_replica import behave
from harness import MODEL, chat, eventually, read_reply
from kubernetes import Cluster

SLICES = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"
ACCOUNTS = "/api/v1/namespaces/default/serviceaccounts"
RBAC = "/apis/rbac.authorization.k8s.io/v1/namespaces/default"


@pytest.fixture
def pods(replica):
    first = replica(host="127.0.0.2")
    return [first, *(replica(host=f"127.0.0.{n}", port=first.port) for n in range(3, 18))]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    # Without its cache the server answers from etcd, where a version can be made to expire.
    made = Cluster(tmp_path_factory.mktemp("cluster"), ["--watch-cache=false", "--etcd-compaction-interval=1s"])
    rule = {"apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"], "verbs": ["list", "watch"]}
    made.call("POST", RBAC + "/roles", {"metadata": {"name": "reckon"}, "rules": [rule]})
    binding = {
        "roleRef": {"kind": "Role", "name": "reckon"},
        "subjects": [{"kind": "ServiceAccount", "name": "reckon"}],
    }
    made.call("POST", RBAC + "/rolebindings", {"metadata": {"name": "reckon"}, **binding})
    yield made
    made.stop()


def rotate_token(cluster, path):
    """A new account of the same name, which voids the old tokens."""
    cluster.call("DELETE", ACCOUNTS + "/reckon")
    cluster.call("POST", ACCOUNTS, {"metadata": {"name": "reckon"}})
    path.write_text(cluster.call("POST", ACCOUNTS + "/reckon/token", {"spec": {}})[1]["status"]["token"] + "\n")


def put_slice(cluster, service, name, ready, leaving=()):
    going = {"ready": False, "serving": True, "terminating": True}
    endpoints = [{"addresses": [pod.host], "conditions": going if pod in leaving else {}} for pod in [*ready, *leaving]]
    metadata = {"name": f"{service}-{name}", "labels": {"kubernetes.io/service-name": service}}
    if cluster.call("PATCH", f"{SLICES}/{service}-{name}", {"endpoints": endpoints})[0] == 404:
        # Only this type may hold loopback addresses.
        status, reply = cluster.call(
            "POST", SLICES, {"metadata": metadata, "addressType": "FQDN", "endpoints": endpoints}
        )
        assert status == 201, reply


@pytest.fixture
def watching(serve, cluster, pods, tmp_path):
    def start(service, **options):
        rotate_token(cluster, tmp_path / "token")
        access = {"server": cluster.url, "token_file": str(tmp_path / "token"), "ca_file": str(cluster.ca_file)}
        models = [{"name": MODEL, "replicas": [f"k8s+http://{service}.default:{pods[0].port}"]}]
        return serve(models=models, discovery={"kubernetes": access}, scheduling={"warm_up": "1ms"}, **options)

    return start


def await_fleet(router, pods):
    wanted = {pod.url for pod in pods}
    eventually(lambda: {row["url"] for row in router.api("fleet").json()["replicas"]} == wanted, seconds=40)


@contextlib.contextmanager
def no_request_lost(router):
    statuses, done = collections.Counter(), threading.Event()

    def load():
        while not done.wait(0.005):
            try:
                statuses[router.send(chat(f"Hello {statuses.total()}", stream=True)).status] += 1
            except OSError as error:
                statuses[repr(error)] += 1

    threads = [threading.Thread(target=load) for _ in range(3)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert set(statuses) == {200}


def test_scaling_from_4_to_16_and_back_loses_no_request(cluster, pods, watching):
    put_slice(cluster, "scaled", "a", pods[:4])
    put_slice(cluster, "another", "a", pods[4:5])
    router = watching("scaled")
    await_fleet(router, pods[:4])
    with no_request_lost(router):
        put_slice(cluster, "scaled", "a", pods[:8])
        put_slice(cluster, "scaled", "b", pods[8:])
        eventually(lambda: all(pod.calls for pod in pods))
        put_slice(cluster, "scaled", "a", pods[:4], leaving=pods[4:8])
        cluster.call("DELETE", SLICES + "/scaled-b")
        await_fleet(router, pods[:4])
        for pod in pods[4:]:
            pod.kill()
        served = len(pods[0].calls)
        eventually(lambda: len(pods[0].calls) > served + 5)


def test_a_terminating_pod_finishes_its_request_and_none_left_is_a_503(cluster, pods, watching):
    release = threading.Event()
    pods[0].behaviour = lambda call: (release.wait(30), behave(call))
    put_slice(cluster, "ending", "a", pods[:1])
    router = watching("ending")
    with router.begin(chat()) as held:
        eventually(lambda: pods[0].calls)
        put_slice(cluster, "ending", "a", pods[1:2], leaving=pods[:1])
        await_fleet(router, pods[1:2])
        release.set()
        assert read_reply(held).status == 200
    put_slice(cluster, "ending", "a", [], leaving=pods[2:3])
    await_fleet(router, pods[2:3])
    put_slice(cluster, "ending", "a", [])
    await_fleet(router, [])
    assert router.send(chat(model=MODEL)).status == 503


def test_the_fleet_outlasts_the_api_server_and_the_token(cluster, pods, watching, tmp_path):
    put_slice(cluster, "steady", "a", pods[:2])
    router = watching("steady")
    with no_request_lost(router):
        cluster.stop_api()
        eventually(lambda: router.metric("reckon_discovery_failing") == 1)
        assert "its last 2 replicas stay" in router.log()
    (tmp_path / "token").write_text("an old token")
    cluster.start_api()
    put_slice(cluster, "steady", "a", pods[:3])
    assert router.metric("reckon_discovery_failing") == 1
    rotate_token(cluster, tmp_path / "token")
    await_fleet(router, pods[:3])
    assert router.metric("reckon_discovery_failing") == 0


def test_an_expired_version_brings_a_new_list(cluster, pods, serve, replica):
    """A relay hands on the real server's answers, but lets the first watch begin only when its version has gone."""
    put_slice(cluster, "late", "a", pods[:1])
    relay, answers = replica(), []

    def hand_on(call):
        if "watch=1" not in call.target:
            return call.reply(cluster.call("GET", call.target)[1])
        if answers:
            return call.await_close()
        version = call.target.rsplit("=", 1)[1]
        put_slice(cluster, "late", "a", pods[:2])
        put_slice(cluster, "late", "a", pods[:3])
        eventually(
            lambda: cluster.call("GET", f"{SLICES}?resourceVersionMatch=Exact&resourceVersion={version}")[0] == 410
        )
        answers.append(cluster.call("GET", call.target)[1])
        call.stream([json.dumps(answers[0]).encode() + b"\n"])

    relay.behaviour = hand_on
    models = [{"name": MODEL, "replicas": [f"k8s+http://late:{pods[0].port}"]}]
    await_fleet(serve(models=models, discovery={"kubernetes": {"server": relay.url}}), pods[:3])
    assert (answers[0]["type"], answers[0]["object"]["code"]) == ("ERROR", 410)


def test_dns_is_followed_and_its_last_answer_kept(serve, pods, tmp_path):
    def publish(some):
        with (tmp_path / "hosts").open("r+") as hosts:
            hosts.write("".join(f"{pod.host} fleet.test\n" for pod in some).ljust(1000, "\n"))

    (tmp_path / "hosts").touch()
    (tmp_path / "nsswitch.conf").write_text("hosts: files\n")
    publish(pods[:4])
    mounts = " && ".join(f"mount --bind {tmp_path / name} /etc/{name}" for name in ["hosts", "nsswitch.conf"])
    models = [{"name": MODEL, "replicas": [f"dns+http://fleet.test:{pods[0].port}"]}]
    own_names = ["unshare", "--map-root-user", "--mount", "sh", "-c", f'{mounts} && exec "$@"', "sh"]
    router = serve(models=models, discovery={"dns_interval": "50ms"}, wrapper=own_names)
    with no_request_lost(router):
        for some in [pods[:4], pods, pods[12:]]:
            publish(some)
            await_fleet(router, some)
        publish([])
        eventually(lambda: router.metric("reckon_discovery_failing") == 1)
        await_fleet(router, pods[12:])
