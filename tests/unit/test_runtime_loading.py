import sys
import textwrap

import pytest

from enrichd.runtime.loading import available_workers, load_worker, prepared
from enrichd.runtime.messages import LoadError
from enrichd.wire.control import Assignment

HEAD = "from enrichd import Handles, Worker\nfrom pydantic import BaseModel\n"
GOOD = HEAD + textwrap.dedent("""\
    class Base(Worker):
        def execute(self, work): pass
    class Sized(Base):
        handles = Handles(mime_types=["image/*"], origin="Original")
        class Config(BaseModel):
            size: int = 1
        def prepare(self):
            1 / self.config.size
""")


def assignment(**fields):
    return Assignment("a", "r1", **fields)


def test_a_worker_is_found_by_name_and_by_module():
    assert load_worker("mime-type") is load_worker(available_workers()["mime-type"])


def test_an_installed_package_adds_names_but_replaces_no_built_in(tmp_path, monkeypatch):
    (info := tmp_path / "plug-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plug\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[enrichd.workers]\nmine = plug:Sized\nthumbnail = plug:Sized\n")
    (tmp_path / "plug.py").write_text(GOOD)
    monkeypatch.syspath_prepend(tmp_path)
    assert load_worker("mine").__name__ == "Sized"
    assert available_workers()["thumbnail"].startswith("enrichd_workers.")


def test_each_key_of_handles_replaces_the_class_s_own():
    worker, registration = prepared(assignment(code=GOOD, handles={"mimeTypes": ["text/*"]}))
    assert type(worker).__name__ == "Sized"
    assert (registration.handles["mimeTypes"], registration.handles["origin"]) == (["text/*"], "Original")


def test_the_version_follows_what_shapes_the_outputs():
    def version(**fields):
        return prepared(assignment(**{"code": GOOD} | fields))[1].version

    assert version() == version(concurrency=4, handles={"paths": ["/a/**"]})
    assert len({version(), version(config={"size": 2}), version(code=GOOD + "Sized.version = 2")}) == 3


@pytest.mark.parametrize(
    ("fields", "reason", "message"),
    [
        ({"uses": "text-extracter"}, "UnknownWorker", "Did you mean text-extractor?"),
        ({"uses": "ocr"}, "UnknownWorker", "Did you mean image-ocr?"),
        ({"uses": "zzz"}, "UnknownWorker", "`enrichd workers` lists them"),
        ({"uses": "enrichd_workers.documents.mime_type:MimeTyp"}, "UnknownWorker", "Did you mean MimeType?"),
        ({"uses": "no_such_module:A"}, "MissingDependency", "'no_such_module' is not installed"),
        ({"uses": "json:loads"}, "InvalidCode", "is not a worker"),
        ({"uses": ":"}, "InvalidCode", "Empty module name"),
        ({"code": "a = 1\ndef f(:\n"}, "InvalidCode", "syntax error at line 2"),
        ({"code": "a = 1\n\nundefined"}, "InvalidCode", "at line 3: NameError"),
        ({"code": "raise SystemExit"}, "InvalidCode", "at line 1: SystemExit"),
        ({"code": HEAD}, "InvalidCode", "it has none"),
        ({"code": GOOD + "class Other(Base): pass"}, "InvalidCode", "it has Other and Sized"),
        ({"code": HEAD + "class A(Worker): pass"}, "InvalidCode", "A has no execute"),
        ({"code": GOOD + "Sized.handles = {}"}, "InvalidHandles", "is not a Handles"),
        ({"code": GOOD, "config": {"sise": 1}}, "InvalidConfig", "Did you mean size?"),
        ({"code": GOOD, "config": {"size": "big"}}, "InvalidConfig", "config.size: Input should be"),
        ({"code": GOOD, "config": {"size": 0}}, "PrepareFailed", "at line 10: ZeroDivisionError"),
    ],
)
def test_a_fault_is_explained(fields, reason, message):
    with pytest.raises(LoadError) as raised:
        prepared(assignment(**fields))
    assert raised.value.reason == reason
    assert message in str(raised.value)


def test_a_missing_extra_is_named_with_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    with pytest.raises(LoadError, match=r"pip install 'enrichd\[models\]'"):
        load_worker(code="import faster_whisper")
