import json
from pathlib import Path

import pytest

from enrichd.errors import InvalidInput
from enrichd_operator.crds import definitions
from enrichd_operator.generate import generated
from enrichd_operator.install import Install
from enrichd_operator.manifests import desired
from enrichd_operator.objects import merged
from support.operating import body

CONTAINER = {
    "name": "worker",
    "image": "enrichd:1",
    "env": [{"name": "HOME", "value": "/tmp"}],
    "envFrom": [{"secretRef": {"name": "bucket"}}],
    "resources": {"limits": {"memory": "2Gi"}},
    "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
}
INSTALL = Install(
    pod_template={"spec": {"containers": [CONTAINER], "volumes": [{"name": "tmp", "emptyDir": {}}]}},
    models_pod_template={"spec": {"containers": [{"name": "worker", "image": "enrichd:1-models"}]}},
)
CLAIM = {"persistentVolumeClaim": {"claimName": "archive"}}


def pod_of(resource, install=INSTALL):
    return desired(resource, install).deployment["spec"]["template"]["spec"]


def container_of(resource):
    return pod_of(resource)["containers"][0]


def test_a_deployment_is_owned_labelled_and_leaves_the_replicas_to_the_scaler():
    wanted = desired(body(uses="language"), INSTALL)

    assert wanted.deployment["metadata"]["labels"]["enrichd.dev/worker"] == "a"
    assert wanted.deployment["metadata"]["ownerReferences"][0]["uid"] == "u1"
    assert "replicas" not in wanted.deployment["spec"]
    assert "enrichd.dev/worker" not in wanted.candidate["spec"]["template"]["metadata"]["labels"]


def test_the_pod_is_told_the_declared_revision_and_kubernetes_finds_nothing_to_expand():
    resource = body(code="print('$(HOME) $$')")

    value = container_of(resource)["env"][-1]["value"]

    assert "$" not in value
    assert json.loads(value)["code"] == "print('$(HOME) $$')"
    assert json.loads(value)["revision"] == desired(resource, INSTALL).declaration.revision


def test_a_new_image_in_the_chart_is_a_new_revision_unless_the_worker_has_its_own():
    newer = Install(pod_template=merged(INSTALL.pod_template, INSTALL.models_pod_template))

    assert desired(body(uses="a"), newer).revision != desired(body(uses="a"), INSTALL).revision
    assert (
        desired(body(uses="a", image="b"), newer).revision
        == desired(body(uses="a", image="b"), INSTALL).revision
    )


@pytest.mark.parametrize(
    ("spec", "image"),
    [
        ({"uses": "thumbnail"}, "enrichd:1"),
        ({"uses": "audio-to-text"}, "enrichd:1-models"),
        ({"uses": "groovy"}, "enrichd:1-models"),
        ({"uses": "translate", "image": "mine:1"}, "mine:1"),
    ],
)
def test_each_worker_gets_an_image_that_can_run_it(spec, image):
    assert container_of(body(**spec))["image"] == image


@pytest.mark.parametrize(
    ("spec", "seconds"),
    [
        ({"uses": "mime-type"}, 330),
        ({"uses": "video-mp4-encoder"}, 21_630),
        ({"code": "a", "timeoutSeconds": 9}, 39),
    ],
)
def test_a_stopping_pod_has_time_for_one_whole_task(spec, seconds):
    assert pod_of(body(**spec))["terminationGracePeriodSeconds"] == seconds


def test_the_resources_fields_are_laid_over_the_charts():
    template = {
        "containers": [
            {"name": "worker", "volumeMounts": [{"name": "tmp", "mountPath": "/scratch"}]},
            {"name": "proxy", "image": "proxy:1"},
        ],
        "volumes": [{"name": "tmp", **CLAIM}],
    }
    pod = pod_of(
        body(
            uses="a",
            env=[{"name": "HOME", "valueFrom": {"fieldRef": {}}}],
            envFrom=[{"configMapRef": {"name": "mine"}}],
            resources={"requests": {"memory": "8Gi"}},
            podTemplate={"spec": template},
        )
    )

    worker, proxy = pod["containers"]
    assert (worker["image"], proxy["image"]) == ("enrichd:1", "proxy:1")
    assert worker["env"][0] == {"name": "HOME", "valueFrom": {"fieldRef": {}}}
    assert worker["envFrom"] == [{"secretRef": {"name": "bucket"}}, {"configMapRef": {"name": "mine"}}]
    assert worker["resources"] == {"requests": {"memory": "8Gi"}}
    assert [mount["mountPath"] for mount in worker["volumeMounts"]] == ["/tmp", "/scratch"]
    assert pod["volumes"] == [{"name": "tmp", **CLAIM}]
    assert INSTALL.pod_template["spec"]["containers"] == [CONTAINER]


def test_a_scanner_mounts_its_source_read_only_and_the_source_is_named_for_good():
    resource = body("GlobBatch", source={"volume": CLAIM, "subPath": "mail/"})
    read_only = {"persistentVolumeClaim": {"claimName": "archive", "readOnly": True}}

    container = container_of(resource)

    assert container["volumeMounts"][-1] == {"name": "source", "mountPath": "/source", "readOnly": True}
    assert json.loads(container["env"][-1]["value"])["config"] == {"root": "/source/mail"}
    assert desired(resource, INSTALL).declaration.source == "pvc:archive/mail"
    assert (
        desired(body("GlobBatch", source={"volume": read_only}), INSTALL).declaration.source == "pvc:archive"
    )


def test_a_batch_with_no_source_reads_the_charts_input_folder():
    install = INSTALL.model_copy(update={"input_folder": {"volume": CLAIM, "subPath": ""}})

    assert pod_of(body("GlobBatch"), install)["volumes"][-1] == {"name": "source", **CLAIM}
    # Or it and POST /batches would each refuse the other's files.
    assert desired(body("GlobBatch"), install).declaration.source == install.input_folder_path


@pytest.mark.parametrize(
    ("resource", "message"),
    [
        (body("GlobBatch"), "set the chart's inputFolder"),
        (body(code="#" * 130_000), "an image of your own"),
        (body(uses="a", podTemplate={"nodeSelector": {}}), "Move nodeSelector under its spec"),
        (body(uses="a", podTemplate={"spec": {"containers": [{"image": "a"}]}}), "named containers"),
        (body(uses="a", podTemplate={"spec": []}), "named containers"),
    ],
    ids=["no source", "huge code", "a stray field", "a nameless container", "a list for a spec"],
)
def test_what_cannot_become_a_pod_is_refused_with_a_remedy(resource, message):
    with pytest.raises(InvalidInput, match=message):
        desired(resource, INSTALL)


def test_the_crds_and_the_reference_match_the_models():
    root = Path(__file__).parents[2]

    stale = [path for path, content in generated().items() if (root / path).read_text() != content]

    assert not stale, "Run: python -m enrichd_operator.generate"


def test_every_field_is_explained_and_no_key_of_handles_is_filled_in():
    def fields(schema):
        for field in schema.get("properties", {}).values():
            yield field
            yield from fields(field.get("items", field))

    worker, batch = (each["spec"]["versions"][0]["schema"]["openAPIV3Schema"] for each in definitions())

    assert all(field["description"] for field in [*fields(worker), *fields(batch)])
    assert not any(
        "default" in field for field in fields(worker["properties"]["spec"]["properties"]["handles"])
    )
