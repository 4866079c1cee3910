"""The Helm chart, rendered by Helm and installed on a real API server."""

import json
import re

import pytest
import yaml
from harness import RECKON, chat, eventually
from kubernetes import Cluster, program
from support import DEPLOY, attempt, example, output

CHART = DEPLOY / "helm/reckon"
DOCUMENTED = yaml.safe_load(example("yml", "secretName"))
SECRETS = {name: f"the tests' own {name}" for name in re.findall(r"\$\{(\w+)\}", json.dumps(DOCUMENTED))}
LEAST = {"image": {"repository": "reckon"}, "config": {"models": [{"replicas": ["dns+http://vllm:8000"]}]}}
MOST = {
    **DOCUMENTED,
    "config": {
        **DOCUMENTED["config"],
        "models": [{"pools": {"old": ["k8s+http://a.models.svc:8000"], "new": ["k8s+http://b:8000"]}}],
        # Helm reads numbers as floats, and `off` as false.
        "guards": {"pii": {"action": False}},
        "limits": {"json_values": 20_000_000},
    },
    "image": {"repository": "reckon", "tag": "1", "pullSecrets": [{"name": "registry"}]},
    "replicaCount": 3,
    "extProc": True,
    "downloadModels": True,
    "tlsSecretName": "certificate",
    "drainSeconds": 45,
    "maxUnavailable": "25%",
    "service": {"type": "LoadBalancer", "annotations": {"a": "b"}},
    "networkPolicy": {"adminFrom": [], "egress": [{"to": [{"ipBlock": {"cidr": "192.0.2.1/32"}}]}]},
    "env": [{"name": "RECKON_KERNELS", "value": "portable"}],
    "volumes": [{"name": "own", "persistentVolumeClaim": {"claimName": "own"}}],
    "volumeMounts": [{"name": "own", "mountPath": "/own"}],
    "podAnnotations": {"a": "b"},
    "nodeSelector": {"a": "b"},
    "tolerations": [{"operator": "Exists"}],
}
EACH = pytest.mark.parametrize("values", [LEAST, DOCUMENTED, MOST], ids=["least", "documented", "most"])


def helm(*arguments, values, run=output):
    return run(program("helm"), *arguments, CHART, "--values", "-", input=json.dumps(values))


def render(values):
    """By kind and name."""
    objects = yaml.safe_load_all(helm("template", "reckon", "--namespace", "routers", values=values))
    return {f"{one['kind']}/{one['metadata']['name']}": one for one in objects}


def config_text(objects):
    return objects["ConfigMap/reckon"]["data"]["reckon.yaml"]


def pod_of(objects):
    return objects["Deployment/reckon"]["spec"]["template"]


def with_config(**config):
    return {**LEAST, "config": {**LEAST["config"], **config}}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """With the manual's example installed in the namespace `routers`."""
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        for name in ["routers", "models"]:
            metadata = {"name": name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
            assert cluster.call("POST", "/api/v1/namespaces", {"metadata": metadata})[0] == 201
        helm("install", "--kubeconfig", cluster.kubeconfig, "--namespace", "routers", "reckon", values=DOCUMENTED)
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture(scope="module")
def token(cluster):
    account = pod_of(render(DOCUMENTED))["spec"]["serviceAccountName"]
    path = f"/api/v1/namespaces/routers/serviceaccounts/{account}/token"
    return cluster.call("POST", path, {"spec": {}})[1]["status"]["token"]


@EACH
def test_helm_and_the_api_server_accept_it(cluster, values):
    helm("lint", "--strict", values=values)
    objects = render(values)
    # Only a pod is refused for its security; a Deployment just gets a warning.
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one", "namespace": "routers"}}
    manifests = yaml.safe_dump_all([*objects.values(), {**pod, "spec": pod_of(objects)["spec"]}])
    options = "--server-side --force-conflicts --dry-run=server --validate=strict --warnings-as-errors -f -"
    kubectl = [program("kubectl"), "--kubeconfig", cluster.kubeconfig, "--cache-dir", cluster.folder / "cache"]
    assert len(output(*kubectl, "apply", *options.split(), input=manifests).splitlines()) == len(objects) + 1


@EACH
def test_reckon_accepts_its_configuration(values, tmp_path):
    (tmp_path / "reckon.yaml").write_text(config_text(render(values)))
    output(RECKON, "check", "--offline", "--config", tmp_path / "reckon.yaml", env=SECRETS)


def test_its_account_can_list_and_watch_endpoint_slices_and_nothing_more(cluster, token):
    def rules(namespace, token):
        path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
        return cluster.call("POST", path, {"spec": {"namespace": namespace}}, token)[1]["status"]["resourceRules"]

    accounts = "/api/v1/namespaces/routers/serviceaccounts"
    cluster.call("POST", accounts, {"metadata": {"name": "plain"}})
    plain = cluster.call("POST", f"{accounts}/plain/token", {"spec": {}})[1]["status"]["token"]
    gained = {n: [rule for rule in rules(n, token) if rule not in rules(n, plain)] for n in ["models", "routers"]}
    wanted = {"apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"], "verbs": ["list", "watch"]}
    assert gained == {"models": [wanted], "routers": []}

    slices = "/apis/discovery.k8s.io/v1/namespaces/{}/endpointslices"
    assert cluster.call("GET", slices.format("models"), token=token)[0] == 200
    assert cluster.call("GET", slices.format("default"), token=token)[0] == 403


def test_reckon_finds_replicas_with_the_installed_configuration_and_account(cluster, token, serve, replica, tmp_path):
    metadata = {"name": "vllm-a", "labels": {"kubernetes.io/service-name": "vllm"}}
    pods = {"metadata": metadata, "addressType": "FQDN", "endpoints": [{"addresses": ["127.0.0.1"]}]}
    assert cluster.call("POST", "/apis/discovery.k8s.io/v1/namespaces/models/endpointslices", pods)[0] == 201
    installed = cluster.call("GET", "/api/v1/namespaces/routers/configmaps/reckon")[1]["data"]["reckon.yaml"]
    (tmp_path / "token").write_text(token)
    access = {"server": cluster.url, "token_file": str(tmp_path / "token"), "ca_file": str(cluster.ca_file)}
    local = {"discovery": {"kubernetes": access}, "state": "state.json", "classifier": {"encoder": "off"}}
    config = yaml.safe_load(installed.replace(":8000", f":{replica.port}")) | local
    del config["valkey"]
    router = serve(config, env=SECRETS)
    assert router.send(chat(), headers={"Authorization": f"Bearer {SECRETS['ACME_KEY']}"}).status == 200
    eventually(lambda: router.metric("reckon_picks_total", replica=replica.url) == 1)
    assert router.metric("reckon_discovery_failing") == 0


def test_rights_follow_the_replicas():
    least = render(LEAST)
    assert not [name for name in least if name.startswith("Role")]
    assert pod_of(least)["spec"]["automountServiceAccountToken"] is False
    assert pod_of(render(MOST))["spec"]["automountServiceAccountToken"] is True
    roles = yaml.safe_load_all(helm("template", "reckon", "--namespace", "own", values=MOST))
    assert {one["metadata"]["namespace"] for one in roles if one["kind"] == "Role"} == {"models", "own"}


def test_the_pod_agrees_with_its_configuration():
    objects = render(MOST)
    config, pod = yaml.safe_load(config_text(objects)), pod_of(objects)
    [container] = pod["spec"]["containers"]
    ports = {port["name"]: f":{port['containerPort']}" for port in container["ports"]}
    listens = {"traffic": config, "admin": config["admin"], "ext-proc": config["ext_proc"]}
    assert ports == {name: section["listen"] for name, section in listens.items()}
    services = [one["spec"] for one in objects.values() if one["kind"] == "Service"]
    assert sorted(port["targetPort"] for one in services for port in one["ports"]) == sorted(ports)
    assert all(one["selector"].items() <= pod["metadata"]["labels"].items() for one in services)

    mounts = {mount["mountPath"] for mount in container["volumeMounts"]}
    assert {
        path.rpartition("/")[0] for path in [container["args"][-1], config["state"], *config["tls"].values()]
    } <= mounts
    assert config["scheduling"]["routers"] == 3
    assert config["timeouts"]["drain"] == "45s"
    assert pod["spec"]["terminationGracePeriodSeconds"] > 45 + int(
        container["lifecycle"]["preStop"]["exec"]["command"][1]
    )


@pytest.mark.parametrize(("tls", "scheme"), [(None, "http"), (False, "http"), ("off", "http"), (True, "https")])
def test_the_probes_follow_the_admin_ports_tls(tls, scheme):
    admin = {} if tls is None else {"admin": {"tls": tls}}
    objects = render({**LEAST, "tlsSecretName": "certificate", "config": {**LEAST["config"], **admin}})
    [container] = pod_of(objects)["spec"]["containers"]
    for kind in ["startup", "liveness", "readiness"]:
        assert container[f"{kind}Probe"]["httpGet"]["scheme"] == scheme.upper()
    assert objects["Service/reckon-admin"]["spec"]["ports"][0]["appProtocol"] == scheme
    assert yaml.safe_load(config_text(objects))["admin"].get("tls") == tls


def test_losing_the_fleet_makes_a_pod_unready_but_does_not_restart_it(serve, replica):
    objects = render(LEAST)
    [container] = pod_of(objects)["spec"]["containers"]
    config = {**yaml.safe_load(config_text(objects)), "state": "state.json", "classifier": {"encoder": "off"}}
    router = serve({**config, "health": {"interval": "50ms"}}, "--backend", replica.url)

    def probes():
        paths = [container[f"{kind}Probe"]["httpGet"]["path"] for kind in ["startup", "liveness", "readiness"]]
        return [router.admin(path).status for path in paths]

    assert probes() == [200, 200, 200]
    replica.kill()
    eventually(lambda: probes() == [200, 200, 503])


def test_a_new_configuration_replaces_the_pods():
    assert pod_of(render(LEAST)) != pod_of(render(with_config(shadow=True)))


def test_a_port_with_no_peers_is_closed_and_egress_keeps_the_replicas():
    policy = render(MOST)["NetworkPolicy/reckon"]["spec"]
    own_namespace = [{"podSelector": {}}]
    assert {rule["ports"][0]["port"]: rule["from"] for rule in policy["ingress"]} == {
        "traffic": own_namespace,
        "ext-proc": own_namespace,
    }
    assert policy["policyTypes"] == ["Ingress", "Egress"]
    assert {"to": [{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "models"}}}]} in policy[
        "egress"
    ]
    assert render(LEAST)["NetworkPolicy/reckon"]["spec"]["policyTypes"] == ["Ingress"]


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"config": LEAST["config"]}, "image.repository is required"),
        ({"image": LEAST["image"]}, "config.models is required"),
        ({**LEAST, "replicas": 3}, "replicas"),
        (with_config(models=[{"replicas": ["k8s+http://${VLLM}:8000"]}]), "cannot tell its namespace"),
        (with_config(secret="hunter2"), "config.secret holds a secret"),
        (with_config(database="postgresql://reckon:hunter2@db/reckon"), "config.database holds a secret"),
        (with_config(valkey={"Password": "hunter2"}), "config.valkey.Password holds a secret"),
        (with_config(tenants=[{"api-keys": ["${A}", "hunter2"]}]), "config.tenants.api-keys holds a secret"),
        (with_config(admin={"tokens": [{"token": "hunter2"}]}), "config.admin.tokens.token holds a secret"),
    ],
)
def test_a_mistake_is_named(values, complaint):
    done = helm("template", values=values, run=attempt)
    assert done.returncode != 0
    assert complaint in done.stderr
    assert "hunter2" not in done.stderr


def test_a_hashed_key_may_be_written_out():
    assert "sha256:0" in config_text(render(with_config(tenants=[{"api_keys": ["sha256:" + "0" * 64]}])))


def test_it_has_the_programs_version():
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] in output(RECKON, "--version").split()


def test_the_scaled_object_asks_for_series_that_reckon_publishes(serve, replica):
    manual = (DEPLOY.parent / "docs/large-fleets.md").read_text()
    values = yaml.safe_load(re.search(r"```yml\n(.*?)```", manual, re.S)[1])
    scaled = render(LEAST | values)["ScaledObject/vllm"]
    assert (scaled["metadata"]["namespace"], scaled["spec"]["maxReplicaCount"]) == ("models", 8)
    published = (
        serve({"models": [{"replicas": [replica.url]}], "classifier": {"encoder": "off"}})
        .admin("/metrics")
        .body.decode()
    )
    queries = [trigger["metadata"]["query"] for trigger in scaled["spec"]["triggers"]]
    selectors = [re.search(r"reckon_\w+\{.*\}", query)[0].replace('!="low"', '="normal"') for query in queries]
    assert len(selectors) == 2 and all(f"\n{selector} " in published for selector in selectors)
