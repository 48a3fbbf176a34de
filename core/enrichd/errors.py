"""Errors whose messages are meant for people: each names the cause and the remedy."""


class EnrichdError(Exception):
    """The base of errors that are shown without a traceback. `status` is the HTTP status that carries it."""

    status = 500


class InvalidInput(EnrichdError, ValueError):
    status = 400


class Unauthorized(EnrichdError):
    status = 401


class Forbidden(EnrichdError):
    status = 403


class NotFound(EnrichdError):
    status = 404


class Conflict(EnrichdError):
    status = 409


class Gone(EnrichdError):
    """The content was erased, or the feed's cursor has expired."""

    status = 410


class PreconditionFailed(EnrichdError):
    status = 412


class TooLarge(EnrichdError):
    status = 413


class Unavailable(EnrichdError):
    """The catalog, its database or its blob store cannot serve now. No task is charged an attempt for it."""

    status = 503


def error_for(status: int, message: str) -> EnrichdError:
    """The error that an HTTP status stands for."""
    kinds = {kind.status: kind for kind in EnrichdError.__subclasses__()}
    return kinds.get(status, InvalidInput if status < 500 else EnrichdError)(message)


class Unprocessable(Exception):
    """Raised by a worker when the same bytes would fail again. The task fails at once, with this reason."""


class RetryLater(Exception):
    """Raised by a worker when a service asks it to wait. The task runs again and is charged no attempt."""

    def __init__(self, reason: str, *, seconds: float = 5) -> None:
        super().__init__(reason)
        self.seconds = seconds
