"""The throw-away cluster that tools/cluster/with-cluster starts, and installs of the chart in it."""

import base64
import json
import os
import subprocess
import textwrap
from contextlib import suppress
from pathlib import Path

import urllib3
import yaml

from enrichd import Client, EnrichdError
from support.processes import Process, eventually, free_port

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm/enrichd"
EXAMPLES = ROOT / "examples/kubernetes"
PATIENCE = 180

_GROUPS = {
    "dataworkers": "apis/enrichd.dev/v1alpha1",
    "globbatches": "apis/enrichd.dev/v1alpha1",
    "deployments": "apis/apps/v1",
}
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
_FILL = """
import base64, json, os, pathlib
os.umask(0o027)
for name, content in json.loads({files!r}).items():
    file = pathlib.Path("/volume", name)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(base64.b64decode(content))
"""


def until(condition, seconds=PATIENCE):
    return eventually(condition, seconds, every=0.2)


def run(*command, stdin=None, check=True):
    done = subprocess.run(list(map(str, command)), input=stdin, capture_output=True, text=True)
    assert not (check and done.returncode), f"{command} failed:\n{done.stdout}{done.stderr}"
    return done.stdout if check else done


def resource(kind, name, **spec):
    return {"apiVersion": "enrichd.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def inline_worker(name, execute="work.set('seenBy', os.environ['HOSTNAME'])", prepare="pass", **spec):
    """A DataWorker for the originals under /<name>/."""
    code = textwrap.dedent(f"""\
        import os, time, urllib.request
        from enrichd import Handles, Worker

        class Inline(Worker):
            handles = Handles(paths=["/{name}/**"], origin="Original")

            def prepare(self):
                {prepare}

            def execute(self, work):
                {execute}
        """)
    return resource("DataWorker", name, code=code, **spec)


def example(name):
    return list(yaml.safe_load_all((EXAMPLES / name).read_text()))


class Cluster:
    """Reads go through one `kubectl proxy`, as starting kubectl for each look would load the machine."""

    def __init__(self, folder: Path):
        assert "E2E_IMAGE" in os.environ, "These need a throw-away cluster. Run `make e2e`."
        self.folder, self.image, self.host = folder, os.environ["E2E_IMAGE"], os.environ["E2E_HOST"]
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        self._proxy = Process(["kubectl", "proxy", f"--port={port}"], folder / "proxy.log", port=port)

    def __enter__(self):
        self._proxy.start()
        return self

    def __exit__(self, *_):
        self._proxy.kill()

    def request(self, method, path, **options):
        return urllib3.request(method, f"http://{self.address}/{path}", timeout=30, **options)


class Namespace:
    """A namespace at the `restricted` Pod Security level, and the release `enrichd` in it."""

    def __init__(self, cluster: Cluster, name: str):
        self.cluster, self.name = cluster, name
        self._forward = self._client = None
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.disconnect()

    def kubectl(self, *arguments, **options):
        return run("kubectl", "--namespace", self.name, *arguments, **options)

    def helm(self, *arguments, **options):
        return run("helm", "--namespace", self.name, *arguments, **options)

    def install(self, values, verb="install"):
        repository, tag = self.cluster.image.rsplit(":", 1)
        values = {"image": {"repository": repository, "tag": tag}} | values
        self.helm(verb, "enrichd", CHART, "--values", "-", stdin=json.dumps(values))

    def apply(self, *manifests, **options):
        return self.kubectl("apply", "--filename", "-", stdin=yaml.safe_dump_all(manifests), **options)

    def path(self, plural, name=""):
        return f"{_GROUPS.get(plural, 'api/v1')}/namespaces/{self.name}/{plural}/{name}".removesuffix("/")

    def get(self, plural, name):
        answer = self.cluster.request("GET", self.path(plural, name))
        return None if answer.status == 404 else answer.json()

    def list(self, plural, **query):
        return self.cluster.request("GET", self.path(plural), fields=query).json()["items"]

    def patch(self, plural, name, **spec):
        headers = {"Content-Type": "application/merge-patch+json"}
        answer = self.cluster.request("PATCH", self.path(plural, name), json={"spec": spec}, headers=headers)
        assert answer.status == 200, answer.data
        return answer.json()

    def delete(self, plural, *names):
        for name in names:
            self.cluster.request("DELETE", self.path(plural, name))

    def secret(self, name):
        return {
            key: base64.b64decode(value).decode() for key, value in self.get("secrets", name)["data"].items()
        }

    def condition(self, name, kind, plural="dataworkers"):
        """The condition, once it describes the resource's present spec."""
        body = self.get(plural, name)
        current = body["status"]["observedGeneration"] == body["metadata"]["generation"]
        conditions = body["status"].get("conditions", []) if current else []
        return next((condition for condition in conditions if condition["type"] == kind), {})

    def await_condition(self, name, kind, plural="dataworkers", **expected):
        expected = expected or {"status": "True"}

        def met():
            condition = self.condition(name, kind, plural)
            return expected.items() <= condition.items() and condition

        return until(met)

    def replicas(self, worker, role="worker"):
        deployments = self.list("deployments", labelSelector=f"enrichd.dev/{role}={worker}")
        return deployments[0]["spec"]["replicas"] if deployments else None

    def pods(self, value, label="enrichd.dev/worker"):
        return self.list("pods", labelSelector=f"{label}={value}")

    def await_sleep(self, worker):
        until(lambda: self.replicas(worker) == 0 and not self.pods(worker))

    def events(self, name, reason):
        events = self.list("events", fieldSelector=f"involvedObject.name={name},reason={reason}")
        return [
            event["message"] for event in sorted(events, key=lambda e: int(e["metadata"]["resourceVersion"]))
        ]

    def scale(self, component, replicas):
        """Stops or starts one of the chart's own Deployments."""
        self.patch("deployments", f"enrichd-{component}", replicas=replicas)
        until(lambda: len(self.pods(component, "app.kubernetes.io/component")) == replicas)

    def forward(self, target, remote_port):
        port = free_port()
        command = ["kubectl", "--namespace", self.name, "port-forward", target, f"{port}:{remote_port}"]
        return Process(command, self.cluster.folder / f"forward-{self.name}.log", port=port)

    @property
    def client(self):
        """With the admin token, through `kubectl port-forward`, which ends with the pod that it chose."""
        if not (self._forward and self._forward.running):
            until(self._connect)
        return self._client

    def _connect(self):
        self.disconnect()
        with suppress(AssertionError, EnrichdError):
            self._forward = self.forward("service/enrichd", 8080).start()
            self._client = Client(
                f"http://127.0.0.1:{self._forward.port}", self.secret("enrichd-auth")["admin-token"]
            )
            self._client.workers.list()
            return True
        return False

    def disconnect(self):
        if self._forward:
            self._forward.kill()

    def await_property(self, path, name):
        return until(lambda: self.client.elements.at(path).properties.get(name))

    def found(self, word):
        return [hit.path for hit in self.client.search(word)]

    def claim(self, name):
        """Makes a volume, and waits until the namespace can take a pod that fills it."""
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        self.apply(
            {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}
        )
        until(lambda: self.get("serviceaccounts", "default"))

    def fill(self, claim, files, group=65532):
        """Writes files that only `group` may read to a claim, which it makes if need be."""
        self.claim(claim)
        name = f"fill-{claim}"
        encoded = json.dumps({path: base64.b64encode(content).decode() for path, content in files.items()})
        self.script_pod(
            name,
            _FILL.format(files=encoded),
            volumes=[{"name": "volume", "persistentVolumeClaim": {"claimName": claim}}],
            securityContext={"runAsUser": 1000, "fsGroup": group},
        )
        until(lambda: self.get("pods", name)["status"]["phase"] == "Succeeded")
        self.kubectl("delete", "pod", name)

    def script_pod(self, name, script, **pod):
        """Runs Python in the project's image."""
        mounts = [
            {"name": volume["name"], "mountPath": f"/{volume['name']}"} for volume in pod.get("volumes", [])
        ]
        container = {
            "name": name,
            "image": self.cluster.image,
            "command": ["python3", "-c", script],
            "securityContext": RESTRICTED,
            "volumeMounts": mounts,
        }
        spec = {"containers": [container], "restartPolicy": "Never", "terminationGracePeriodSeconds": 0} | pod
        self.apply(
            {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {"name": name, "labels": {"app": name}},
                "spec": spec,
            }
        )

    def describe(self):
        """What someone would look at first, for the report of a failed test."""
        commands = [
            ("get", "enrichd,deployments,pods", "--output=wide"),
            ("logs", "--selector=app.kubernetes.io/name=enrichd", "--prefix", "--tail=15", "--ignore-errors"),
        ]
        return "\n".join(self.kubectl(*command, check=False).stdout for command in commands)
