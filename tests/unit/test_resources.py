import pytest

from enrichd.configuration import configured
from enrichd.errors import InvalidInput
from enrichd.resources import DataWorker, GlobBatch, default_workers, load_manifests
from enrichd_workers import DEFAULT
from enrichd_workers.sources.glob_filter import GlobFilter
from support import caf

HEAD = "apiVersion: enrichd.dev/v1alpha1\nkind: {}\nmetadata: {{name: a}}\n"
WORKER, BATCH = HEAD.format("DataWorker"), HEAD.format("GlobBatch")
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n"


def worker(**spec):
    return DataWorker.parse({"metadata": {"name": "a"}, "spec": {"uses": "thumbnail"} | spec})


def batch(**spec):
    return GlobBatch.parse({"metadata": {"name": "archive"}, "spec": spec})


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "m.yaml").write_bytes(text.encode(encoding))
    return load_manifests([tmp_path / "m.yaml"])


@pytest.mark.parametrize(
    "change",
    [
        {"uses": "language"},
        {"image": "mine:1"},
        {"config": {"size": 1}},
        {"handles": {"paths": []}},
        {"env": [{"name": "A"}]},
        {"envFrom": [{"secretRef": {"name": "a"}}]},
        {"resources": {"limits": {"memory": "1Gi"}}},
        {"podTemplate": {"spec": {"nodeName": "a"}}},
        {"timeoutSeconds": 900},
        {"concurrency": 2},
    ],
    ids=lambda change: next(iter(change)),
)
def test_whatever_can_break_a_pod_makes_a_new_revision(change):
    assert worker(**change).revision != worker().revision


def test_scaling_suspending_and_spelt_out_defaults_keep_the_revision():
    same = worker(scaling={"maxReplicas": 3}, replicas=2, suspend=True, maxAttempts=9, config=None, env=[])

    assert same.revision == worker().revision
    assert worker(config={"a": 1, "b": 2}).revision == worker(config={"b": 2, "a": 1}).revision


def test_only_the_keys_given_replace_the_handles_of_the_class():
    assert worker(handles={"mimeTypes": ["Image/*"]}).assignment().handles == {"mimeTypes": ["image/*"]}


def test_the_default_workers_are_the_built_in_ones_of_their_names():
    assert [(each.name, each.spec.uses) for each in default_workers()] == [(name, name) for name in DEFAULT]


def test_the_caf_batch_is_a_spec_field_for_field():
    declaration = batch(**caf.BATCH).declaration("pvc:a")

    assert (declaration.task_message_params, declaration.into) == (caf.BATCH["taskMessageParams"], "/archive")


@pytest.mark.parametrize(("interval", "seconds"), [(90, 90), ("45s", 45), ("1h30m", 5400), ("1.5d", 129_600)])
def test_an_interval_is_seconds_or_a_duration(interval, seconds):
    assert batch(interval=interval).declaration("a").interval_seconds == seconds


@pytest.mark.parametrize("folder", ["/a/${HOME}", "/a/$${HOME}", "/a/$b"])
def test_a_folders_name_reads_no_variable(folder):
    assert str(configured(GlobFilter, batch().assignment(folder).config, {"HOME": "x"}).config.root) == folder


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_yaml_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    text = f"---\n{WORKER}spec:\n  code: |\n    é = 1\n    b = 2\n---\n{SECRET}---\n"

    (loaded,) = load(tmp_path, text.replace("\n", newline), encoding)

    assert loaded.spec.code == "é = 1\nb = 2\n"


def test_dates_times_and_keys_are_text_as_kubectl_reads_them(tmp_path):
    (loaded,) = load(tmp_path, WORKER + "spec: {uses: a, config: {since: 2026-01-02, at: 12:30, 404: gone}}")

    assert loaded.spec.config == {"since": "2026-01-02", "at": "12:30", "404": "gone"}


def test_a_folder_of_manifests_may_hold_other_files_and_sources_are_relative_to_it(tmp_path):
    (tmp_path / "a.yaml").write_text(BATCH + "spec: {source: {folder: ./photos}}")
    (tmp_path / "b.yml").write_text(WORKER + "spec: {uses: a}\nstatus: {replicas: 1}")
    (tmp_path / "values.yaml").write_text("image: {tag: 1}")
    (tmp_path / "README.md").write_text("{")

    first, second = load_manifests([tmp_path, tmp_path / "a.yaml"])

    assert (first.spec.source.folder, second.kind) == (str(tmp_path / "photos"), "DataWorker")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WORKER + "spec: {use: a}", "m.yaml: DataWorker a: spec.use is not a field. Did you mean uses?"),
        (WORKER + "spec: {uses: a, maxReplicas: 3}", "It belongs under spec.scaling."),
        (WORKER + "spec: {uses: a}\nconfig: {}", "config is not a field. It belongs under spec."),
        (WORKER + "spec: {uses: a, handles: {mimeType: []}}", "Did you mean mimeTypes?"),
        (WORKER + "spec: {uses: a, handles: {paths: /a/**}}", "spec.handles.paths must be a list"),
        (WORKER + "spec: {uses: a, env: [{name: A, value: 1}]}", "spec.env[0].value must be text"),
        (WORKER + "spec: {uses: a, code: b}", "Give either uses"),
        (WORKER + "spec: {uses: a, scaling: {minReplicas: 11}}", "minReplicas is above maxReplicas"),
        (WORKER, "spec is required."),
        (WORKER.replace("name: a", "name: My_Worker") + "spec: {uses: a}", "not a valid name"),
        (
            WORKER.replace("v1alpha1", "v1") + "spec: {uses: a}",
            "apiVersion: Input should be 'enrichd.dev/v1alpha1'",
        ),
        (HEAD.format("Dataworker"), "Did you mean DataWorker?"),
        (WORKER + "spec: {uses: a}\n" + BATCH, "line 5: apiVersion is given twice"),
        (WORKER + "spec:\n\tuses: a", "The YAML is not valid at line 5"),
        (f"{WORKER}spec: {{uses: a}}\n---\n{WORKER}spec: {{uses: b}}", "DataWorker a is also in"),
        (BATCH + "spec: {batchDefinition: '[a'}", "GlobBatch a: spec:"),
        (BATCH + "spec: {batchType: Regex}", "batchType 'Regex' is not known"),
        (BATCH + "spec: {interval: daily}", "spec.interval: 'daily' is not a time"),
        (BATCH + "spec: {source: {}}", "exactly one of volume, url and folder"),
        (BATCH + "spec: {source: {volume: {emptyDir: {}}, subPath: ../a}}", "subPath is a relative path"),
        (BATCH + "spec: {into: /a/../b}", "spec.into: A path starts with"),
        ("just words", "this has no kind"),
        ("\0", "cannot be read as YAML"),
        (SECRET, "There is no DataWorker or GlobBatch in"),
    ],
)
def test_a_fault_is_one_line_that_names_its_cause(tmp_path, text, message):
    with pytest.raises(InvalidInput) as raised:
        load(tmp_path, text)

    assert message in str(raised.value)
    assert "\n" not in str(raised.value)


def test_the_faults_of_all_files_are_told_at_once(tmp_path):
    (tmp_path / "a.yaml").write_text(WORKER)

    with pytest.raises(InvalidInput, match=r"a\.yaml: DataWorker a: .*\n.*absent\.yaml: No such file"):
        load_manifests([tmp_path / "a.yaml", tmp_path / "absent.yaml"])
