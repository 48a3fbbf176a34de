"""Reads a Deployment and its pods: which can work, and what keeps the others from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from enrichd_operator.objects import VOLUME_FAULTS, Cause, Delay, Manifest, revision_of

_ON_ITS_WAY = {"ContainerCreating", "PodInitializing"}
# The kubelet flips between several reasons for one fault, and each flip would be a write and an event.
_IMAGE_FAULTS = {"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}


@dataclass(frozen=True)
class Workload:
    deployment: Manifest | None = None
    pods: Sequence[Manifest] = ()
    volume_faults: Sequence[Manifest] = ()
    """Events, of these pods and of others."""

    @property
    def replicas(self) -> int | None:
        return self.deployment["spec"].get("replicas") if self.deployment else None

    def count(self, name: str) -> int:
        return int((self.deployment or {}).get("status", {}).get(name, 0))

    def has_ready_pod(self, revision: str | None) -> bool:
        return any(_holds(pod, "Ready") for pod in self._pods_of(revision))

    def trouble(self, revision: str | None) -> Cause | None:
        """The first thing that keeps a pod of this revision from working. A delay hides no lasting fault."""
        return min(self._troubles(revision), key=lambda cause: isinstance(cause, Delay), default=None)

    def _pods_of(self, revision: str | None) -> list[Manifest]:
        staying = (pod for pod in self.pods if "deletionTimestamp" not in pod["metadata"])
        return [pod for pod in staying if revision_of(pod) == revision]

    def _troubles(self, revision: str | None) -> Iterator[Cause]:
        refusal = _holds(self.deployment or {}, "ReplicaFailure")
        if refusal and self.replicas and revision_of(self.deployment) == revision:
            yield Cause("PodRefused", refusal.get("message", "The API server refuses the pod."))
        for pod in self._pods_of(revision):
            # An evicted pod stays in the list, though its replacement may be well.
            if not _holds(pod, "Ready") and pod.get("status", {}).get("phase") != "Failed":
                yield from self._pod_troubles(pod)

    def _pod_troubles(self, pod: Manifest) -> Iterator[Cause]:
        status, name = pod.get("status", {}), pod["metadata"]["name"]
        unplaced = _holds(pod, "PodScheduled", "False")
        if unplaced and unplaced.get("reason") == "Unschedulable":
            yield Delay(
                "Unschedulable", unplaced.get("message", "No node can run the pod."), _since(unplaced)
            )
        containers = [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]
        for container in containers:
            if not container.get("ready"):
                yield from _container_troubles(name, container)
        unprepared = _holds(pod, "PodReadyToStartContainers", "False")
        if unprepared and (event := self._volume_fault(pod)):
            yield Delay(event["reason"], event.get("message", ""), _since(unprepared))

    def _volume_fault(self, pod: Manifest) -> Manifest | None:
        """The latest, but a mount that timed out says less than the attachment that it waited for."""
        uid = pod["metadata"]["uid"]
        own = [event for event in self.volume_faults if event["involvedObject"].get("uid") == uid]
        return min(reversed(own), key=lambda event: VOLUME_FAULTS.index(event["reason"]), default=None)


def _since(condition: Manifest) -> datetime:
    return datetime.fromisoformat(condition["lastTransitionTime"])


def _container_troubles(pod: str, container: Manifest) -> Iterator[Cause]:
    state = container.get("state", {})
    waiting = state.get("waiting", {})
    ended = state.get("terminated") or container.get("lastState", {}).get("terminated") or {}
    if waiting.get("reason") in _IMAGE_FAULTS:
        yield Cause(
            "ImageUnavailable",
            f"The image {container['image']} cannot be pulled. Check its name and the pull secrets.",
        )
    elif waiting.get("reason") == "CreateContainerConfigError":
        yield Cause("CreateContainerConfigError", f"{waiting.get('message')}. Check env and envFrom.")
    elif ended.get("reason") == "OOMKilled":
        yield Cause("OOMKilled", f"Pod {pod} ran out of memory. Raise resources.limits.memory.")
    elif ended.get("reason") == "StartError":
        yield Cause("StartError", f"Pod {pod} cannot start: {ended.get('message')}")
    elif ended.get("exitCode"):
        yield Cause(
            "Crashed", f"Pod {pod} exited with code {ended['exitCode']}. See: kubectl logs --previous {pod}"
        )
    elif waiting.get("reason") and waiting["reason"] not in _ON_ITS_WAY:
        yield Cause(waiting["reason"], waiting.get("message", f"Pod {pod} cannot start."))


def _holds(body: Manifest, condition: str, status: str = "True") -> Manifest | None:
    conditions = body.get("status", {}).get("conditions", [])
    return next((c for c in conditions if (c["type"], c["status"]) == (condition, status)), None)
