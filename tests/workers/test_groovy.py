import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from enrichd import EnrichdError, InvalidInput, Unprocessable
from enrichd.configuration import configured
from enrichd.testing import run_worker
from enrichd_workers.hooks.groovy import Groovy, ScriptError


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One JVM serves all tests, which also shows that it picks up edits."""
    folder = tmp_path_factory.mktemp("scripts")
    (folder / "nested").mkdir()
    (folder / "idle.groovy").write_text("def isHandled(e, p) { false }\ndef execute(s, d) { assert false }")
    worker = configured(Groovy, {"scriptDir": str(folder), "refreshIntervalMs": 0, "heapMegabytes": 96}, {})
    worker.prepare()
    yield worker
    worker.jvm.stop()


@pytest.fixture
def run(shared):
    def run(body, content="Hello", handled="true", top="", **options):
        source = (
            f"{top}def isHandled(element, property) {{ {handled} }}\ndef execute(stream, data) {{\n{body}\n}}"
        )
        (shared.config.script_dir / "nested" / "my script.groovy").write_text(source, encoding="utf-8-sig")
        return run_worker(shared, content, **options)

    return run


def test_a_script_reads_content_and_writes_outputs(run):
    result = run(
        """
        println 'this must not reach the protocol'
        def text = stream.getText('UTF-8')
        data.set('words', text.split().size())
        data.set('seen', [name: data.element.name, owner: data.element.properties.owner, ñ: "${data.property}"])
        data.set('to', data.original.properties.to, on: 'original')
        data.derive('upper', text.toUpperCase())
        data.derive('raw', [0, -1] as byte[], mimeType: 'image/png', preview: true)
        data.derive('copy', data.localFile)
        data.concept = 'note'
        data.emit('review', [urgent: true])
        """,
        "mañana 😀 sí",
        properties={"owner": "Ann"},
        property="owner",
        dtype="text",
        original_properties={"to": "Bob"},
    )
    assert result.properties == {"words": 3, "seen": {"name": "file.txt", "owner": "Ann", "ñ": "owner"}}
    assert result.outcome.properties["original"] == {"to": "Bob"}
    assert (result.only("upper").text, result.only("copy").text) == ("MAÑANA 😀 SÍ", "mañana 😀 sí")
    raw = result.only("raw")
    assert (raw.data, raw.mime_type, raw.preview) == (b"\x00\xff", "image/png", True)
    assert (result.outcome.concept, result.outcome.emissions[0].message) == ("note", {"urgent": True})


def test_javas_offsets_become_code_points(run):
    outcome = run(
        """
        def ann = data.entity('person', 'Ann')
        int start = data.text.indexOf('Ann')
        data.mention(start, start + 3, 'person', entity: ann)
        data.relate(data.element, 'names', ann)
        """,
        "😀😀 Ann😀",
    ).outcome
    assert [(m.start, m.end, m.title, m.entity) for m in outcome.mentions] == [(3, 6, "Ann", 0)]
    assert (outcome.relationships[0].start, outcome.relationships[0].end) == ("element", 0)


def test_is_handled_decides_and_state_lasts_between_tasks(run):
    script = {
        "body": "data.set('n', ++count)",
        "handled": "element.name.endsWith('.md')",
        "top": "count = 0\n",
    }
    assert not run(**script, name="a.txt").handled
    assert [run(**script, name="a.md").properties["n"] for _ in range(2)] == [1, 2]


@pytest.mark.parametrize(
    ("body", "error", "reason"),
    [
        ("data.reject('No total.')", Unprocessable, "nested/my script.groovy, line 3: No total."),
        ("\n1.intdiv(0)", ScriptError, "my script.groovy, line 4: java.lang.ArithmeticException"),
        ("data.derive('not a dtype', 'x')", InvalidInput, "not a valid dtype"),
        ("if (", InvalidInput, "my script.groovy.*startup failed"),
        ("System.exit(7)", RuntimeError, "exited with status 7"),
        ("new byte[500_000_000]", RuntimeError, "heapMegabytes"),
    ],
)
def test_a_failing_script_fails_only_its_own_task(run, body, error, reason):
    with pytest.raises(error, match=reason):
        run(body)
    assert run("data.set('first', stream.read())").properties == {"first": ord("H")}


def test_a_script_must_define_both_methods(shared):
    (script := shared.config.script_dir / "half.groovy").write_text("def execute(stream, data) {}")
    try:
        with pytest.raises(InvalidInput, match=r"half.groovy: It does not define isHandled"):
            run_worker(shared, "x")
    finally:
        script.unlink()


def test_a_missing_groovy_names_the_remedy(tmp_path):
    with pytest.raises(EnrichdError, match="Install Groovy"):
        run_worker(Groovy, "x", config={"script": "1", "groovyHome": str(tmp_path)})


def test_the_manuals_script_marks_order_numbers():
    page = (Path(__file__).parents[2] / "docs" / "hooks.md").read_text()
    manifest = yaml.safe_load(page.rpartition("```yaml")[2].partition("```")[0])
    worker = configured(Groovy, manifest["spec"]["config"], {})
    worker.prepare()
    try:
        mentions = run_worker(worker, "Ship ORD-17 with ORD-4, not ORD-17.").outcome.mentions
    finally:
        worker.jvm.stop()
    assert [(mention.title, mention.entity) for mention in mentions] == [
        ("ORD-17", 0),
        ("ORD-4", 1),
        ("ORD-17", 0),
    ]


@pytest.mark.parametrize("ending", ["", "data.reject('No')", "Runtime.runtime.halt(1)"])
def test_a_scripts_temporary_files_go_with_its_task_but_those_of_its_loading_stay(run, tmp_path, ending):
    names = tmp_path / "names"
    with suppress(Unprocessable, RuntimeError):
        run(
            f"""
            def folder = File.createTempDir()
            new File(folder, 'inner').text = data.text
            folder.setReadOnly()
            def made = [library, File.createTempFile('copy', null), folder, ['mktemp'].execute().text.trim()]
            new File('{names}').text = made.join('\\n')
            {ending}
            """,
            top="library = File.createTempFile('library', null)\n",
        )
    library, *made = map(Path, names.read_text().splitlines())
    assert library.exists()
    assert [file.exists() for file in made] == [False] * 3


def test_the_jvms_temporary_files_lie_in_the_folder_that_the_runtime_removes(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    script = "def isHandled(e, p) { true }\ndef execute(s, d) { d.set('at', File.createTempDir().path) }"
    worker = configured(Groovy, {"script": script, "heapMegabytes": 96}, {})
    worker.prepare()
    try:
        assert Path(run_worker(worker, "Hello").properties["at"]).is_relative_to(tmp_path)
    finally:
        worker.jvm.stop()
