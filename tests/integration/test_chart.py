"""Renders the chart with the real Helm, and gives parts of it to the programs that will read them."""

import json
import os
import re
import shutil
from functools import cache

import pytest
import yaml

from enrichd.access import Tokens
from enrichd.api.app import build
from enrichd.api.metrics import Metrics
from enrichd.resources import DataWorker, load_manifests
from enrichd_operator.install import Install
from enrichd_operator.manifests import desired
from enrichd_workers import DEFAULT
from support.cluster import CHART, EXAMPLES, ROOT, example, run
from support.nats import nats_program
from support.operating import body

HELM = shutil.which("helm", path=f"{ROOT}/.tools/bin:{os.environ['PATH']}")
CLAIM = {"persistentVolumeClaim": {"claimName": "a"}}
EVERYTHING = {
    "ingress": {"enabled": True, "host": "files.example.com", "tlsSecret": "tls"},
    "monitoring": {name: {"enabled": True} for name in ("serviceMonitor", "alerts", "dashboard")},
    "inputFolder": {"volume": CLAIM, "subPath": "caf"},
    "models": {"volume": CLAIM, "readOnly": True},
    "networkPolicy": {"natsFrom": [{"podSelector": {"matchLabels": {"app": "reader"}}}]},
    "podTemplate": {"spec": {"nodeSelector": {"pool": "files"}}},
    "workers": {
        "podTemplate": {
            "spec": {"containers": [{"name": "worker", "env": [{"name": "A", "value": "$(HOME)"}]}]}
        }
    },
}
LARGE = example("large-values.yaml")[0]


def template(values, **options):
    return run(
        HELM,
        "template",
        "enrichd",
        CHART,
        "--namespace=files",
        "--values=-",
        stdin=json.dumps(values),
        **options,
    )


@cache
def _rendered(values):
    return [
        document for document in yaml.load_all(template(json.loads(values)), yaml.CSafeLoader) if document
    ]


def objects(kind, values=None):
    return {
        each["metadata"]["name"]: each for each in _rendered(json.dumps(values or {})) if each["kind"] == kind
    }


def pod(component, values=None):
    return objects("Deployment", values)[f"enrichd-{component}"]["spec"]["template"]["spec"]


def variables(pod):
    return {v["name"]: v.get("value") or v["valueFrom"]["secretKeyRef"] for v in pod["containers"][0]["env"]}


def worker_pod(values=None, uses="language"):
    install = Install.model_validate_json(variables(pod("operator", values))["ENRICHD_OPERATOR"])
    return desired(body(uses=uses), install).deployment["spec"]["template"]["spec"]


def test_the_chart_lints_and_two_renders_are_identical():
    run(HELM, "lint", "--strict", CHART)

    assert template(EVERYTHING) == template(EVERYTHING)
    assert not objects("Secret", EVERYTHING)


def test_the_chart_has_the_projects_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())

    assert f'version = "{chart["appVersion"]}"' in (ROOT / "pyproject.toml").read_text()


def test_every_pod_is_locked_down_has_requests_and_takes_the_shared_template():
    pods = [
        *(pod(component, EVERYTHING) for component in ("catalog", "operator", "nats")),
        objects("Job", EVERYTHING)["enrichd-setup"]["spec"]["template"]["spec"],
        objects("Pod", EVERYTHING)["enrichd-test"]["spec"],
        worker_pod(EVERYTHING),
    ]
    for spec in pods:
        (container,) = spec["containers"]
        assert spec["securityContext"]["runAsNonRoot"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["resources"]["requests"].keys() == {"cpu", "memory"}
        assert spec["nodeSelector"] == {"pool": "files"}
        assert spec["automountServiceAccountToken"] == (container["name"] in ("operator", "setup"))
        assert ("livenessProbe" in container) == (spec.get("restartPolicy") != "Never")


def test_the_operator_can_neither_write_a_spec_nor_read_a_secret():
    rules = objects("Role")["enrichd-operator"]["rules"]
    verbs = {resource: set(rule["verbs"]) for rule in rules for resource in rule["resources"]}

    assert verbs["dataworkers"] == verbs["globbatches"] == {"list", "watch"}
    assert "secrets" not in verbs
    assert all("helm.sh/hook" in role["metadata"]["annotations"] for role in objects("ClusterRole").values())


def test_a_worker_holds_only_a_workers_credentials():
    given = variables(worker_pod(EVERYTHING))

    assert given["ENRICHD_TOKEN"] == {"name": "enrichd-auth", "key": "worker-token"}
    assert given["ENRICHD_NATS_PASSWORD"] == {"name": "enrichd-nats", "key": "worker-password"}
    assert given["A"] == "$(HOME)"
    assert "$" not in variables(pod("operator", EVERYTHING))["ENRICHD_OPERATOR"]


def test_the_default_workers_are_those_of_a_laptop_and_can_be_changed():
    changes = {"language": False, "thumbnail": {"config": {"size": 64}}, "ocr": {"uses": "image-ocr"}}
    changed = objects("DataWorker", {"defaultWorkers": {"specs": changes, "scaling": {"maxReplicas": 2}}})

    assert {name: DataWorker.parse(each) for name, each in objects("DataWorker").items()} == {
        name: DataWorker.built_in(name) for name in DEFAULT
    }
    assert changed.keys() == {*DEFAULT, "ocr"} - {"language"}
    assert changed["thumbnail"]["spec"] == {
        "uses": "thumbnail",
        "config": {"size": 64},
        "scaling": {"maxReplicas": 2},
    }


def test_the_input_folder_brings_the_standing_scanner():
    scanner = DataWorker.parse(objects("DataWorker", EVERYTHING)["glob-filter"])

    assert scanner.spec.config == {"root": "/input/caf"}
    assert scanner.spec.pod_template["spec"]["volumes"] == [{"name": "input", **CLAIM}]
    assert variables(pod("catalog", EVERYTHING))["CAF_GLOB_WORKER_BINARY_DATA_INPUT_FOLDER"] == "/input/caf"


def test_only_model_workers_get_the_models_image_and_cache():
    spec = worker_pod(EVERYTHING, "audio-to-text")

    assert spec["containers"][0]["image"] == "enrichd:0.1.0-models"
    assert {"name": "models", "mountPath": variables(spec)["ENRICHD_MODELS"], "readOnly": True} in (
        spec["containers"][0]["volumeMounts"]
    )
    assert {"name": "models", **CLAIM} in spec["volumes"]
    assert [volume["name"] for volume in worker_pod(EVERYTHING)["volumes"]] == ["tmp"]


def test_a_large_install_has_no_volume_and_no_nats_of_its_own():
    catalog, worker = pod("catalog", LARGE), worker_pod(LARGE)

    assert objects("Deployment", LARGE).keys() == {"enrichd-catalog", "enrichd-operator"}
    assert not objects("PersistentVolumeClaim", LARGE)
    assert objects("PodDisruptionBudget", LARGE) and not objects("PodDisruptionBudget")
    assert variables(catalog)["ENRICHD_DATABASE_URL"] == {"name": "catalog-database", "key": "url"}
    assert "ENRICHD_DATABASE_URL" not in variables(worker)
    for role, spec in {"catalog": catalog, "worker": worker}.items():
        assert variables(spec)["ENRICHD_BLOBS_URL"] == "s3://enrichd/blobs"
        assert spec["containers"][0]["envFrom"] == [{"secretRef": {"name": "catalog-bucket"}}]
        (files,) = (volume["projected"]["sources"] for volume in spec["volumes"] if volume["name"] == "nats")
        assert [source["secret"]["items"][0]["key"] for source in files] == [f"{role}.creds", "ca.crt"]


def test_with_its_own_secrets_and_crds_an_install_needs_no_hook():
    values = {"auth": {"existingSecret": "a"}, "nats": {"existingSecret": "b"}, "crds": {"upgrade": False}}

    assert not objects("Job", values) and not objects("ClusterRole", values)
    assert variables(pod("catalog", values))["ENRICHD_TOKEN"]["name"] == "a"
    assert variables(pod("nats", values))["WORKER"]["name"] == "b"


def test_only_the_release_and_named_readers_reach_nats():
    (rule,) = objects("NetworkPolicy", EVERYTHING)["enrichd-nats"]["spec"]["ingress"]
    ours, reader = (peer["podSelector"]["matchLabels"] for peer in rule["from"])

    assert (ours["app.kubernetes.io/instance"], reader) == ("enrichd", {"app": "reader"})


def test_the_service_monitor_finds_each_component_and_the_ingress_the_catalog():
    monitor = objects("ServiceMonitor", EVERYTHING)["enrichd"]["spec"]
    ports = {endpoint["port"] for endpoint in monitor["endpoints"]}
    scraped = [
        name
        for name, service in objects("Service", EVERYTHING).items()
        if monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
        and service["spec"]["ports"][0]["name"] in ports
    ]

    assert sorted(scraped) == ["enrichd", "enrichd-operator", "enrichd-worker"]
    (rule,) = objects("Ingress", EVERYTHING)["enrichd"]["spec"]["rules"]
    assert rule["http"]["paths"][0]["backend"] == {"service": {"name": "enrichd", "port": {"name": "http"}}}
    assert json.loads(objects("ConfigMap", EVERYTHING)["enrichd-dashboard"]["data"]["enrichd.json"])["panels"]


@pytest.mark.parametrize(("settings", "hidden"), [({}, ["/metrics"]), ({"exposeMetrics": True}, [])])
def test_the_ingress_leads_to_every_route_but_the_metrics(settings, hidden, monkeypatch):
    monkeypatch.setattr(Metrics, "measuring", lambda _, app: app)  # That wrapper hides the routes.
    routes = [route.path for route in build(None, Tokens("admin")).routes]
    (rule,) = objects("Ingress", {"ingress": EVERYTHING["ingress"] | settings})["enrichd"]["spec"]["rules"]

    def is_exposed(route):
        return any(
            route == entry["path"]
            or (entry["pathType"] == "Prefix" and route.startswith(entry["path"].rstrip("/") + "/"))
            for entry in rule["http"]["paths"]
        )

    assert [route for route in routes if not is_exposed(route)] == hidden


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"catalog": {"replicas": 2}}, "Set postgresql.existingSecret and s3.url"),
        ({"nats": {"url": "nats://a"}}, "Set nats.existingSecret"),
        ({"nats": {"streamReplicas": 3}}, "for your own NATS"),
        ({"ingress": {"enabled": True}}, "Set ingress.host"),
        ({"imag": {}}, "imag"),
        ({"s3": {"url": "bucket"}}, "s3://"),
    ],
)
def test_values_that_cannot_work_are_refused(values, message):
    refusal = template(values, check=False)

    assert refusal.returncode and message in refusal.stderr


def test_nats_accepts_its_configuration_with_any_password(tmp_path, monkeypatch):
    (tmp_path / "nats.conf").write_text(objects("ConfigMap")["enrichd-nats"]["data"]["nats.conf"])
    for name, value in variables(pod("nats")).items():
        if name.endswith("_PASSWORD"):
            monkeypatch.setenv(name, re.sub(r"\$\(\w+\)", "9e1 #,$x", value))

    assert run(nats_program(), "-t", "-c", tmp_path / "nats.conf", check=False).returncode == 0


def test_workers_and_readers_may_acknowledge_in_both_forms_of_the_subject():
    config = objects("ConfigMap")["enrichd-nats"]["data"]["nats.conf"]

    assert config.count('"$JS.ACK.enrichd-files.>", "$JS.ACK.*.*.enrichd-files.>"]') == 2


def test_promtool_passes_the_alerts_and_each_one_is_tested(tmp_path):
    rules = objects("PrometheusRule", EVERYTHING)["enrichd"]["spec"]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rules))
    cases = shutil.copy(ROOT / "tests/integration/alert_cases.yaml", tmp_path)

    run("promtool", "check", "rules", tmp_path / "rules.yaml")
    run("promtool", "test", "rules", cases)

    tests = yaml.safe_load((tmp_path / "alert_cases.yaml").read_text())["tests"]
    fired = {case["alertname"] for test in tests for case in test["alert_rule_test"] if case["exp_alerts"]}
    assert fired == {rule["alert"] for rule in rules["groups"][0]["rules"]}


def test_the_examples_are_valid_and_kedas_points_at_its_worker():
    names = {resource.name for resource in load_manifests([EXAMPLES])}
    worker, scaled = example("keda.yaml")

    assert names == {"line-count", "archive", "upload-thumbnails", "ocr", "mp4", "captions"}
    assert (
        scaled["spec"]["scaleTargetRef"]
        == {key: worker[key] for key in ("apiVersion", "kind")} | worker["metadata"]
    )
    assert "replicas" in worker["spec"]
