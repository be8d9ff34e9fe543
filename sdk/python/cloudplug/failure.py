"""What a plugin raises when it cannot do what the host asks."""

from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto


class Kind(Enum):
    """Decides what the host does next. Every kind but TRANSIENT promises that nothing changed."""

    NOT_FOUND = auto()
    """The object named in the call is gone. Never for a wrong cluster or project."""
    THROTTLED = auto()
    INSUFFICIENT_CAPACITY = auto()
    QUOTA = auto()
    CONFLICT = auto()
    UNAUTHORIZED = auto()
    INVALID = auto()
    UNSUPPORTED = auto()
    TRANSIENT = auto()
    """The outcome is unknown: a write may have happened."""

    @staticmethod
    def of_status(status: int) -> "Kind":
        """A 404 is INVALID: only the cloud's own code tells a missing object from a wrong URL."""
        match status:
            case 401 | 403:
                return Kind.UNAUTHORIZED
            case 409 | 412:
                return Kind.CONFLICT
            case 429:
                return Kind.THROTTLED
            case _ if 300 <= status < 500 and status not in (408, 499):
                return Kind.INVALID
            case _:
                return Kind.TRANSIENT


@dataclass(eq=False)
class Failure(Exception):
    kind: Kind
    code: str
    """The cloud's own code, or one of the plugin's."""
    message: str
    _: KW_ONLY
    request_id: str | None = None
    retry_after_ms: int | None = None
    account_wide: bool = False
    """It concerns the whole account, not just this group or offering."""

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"

    @property
    def not_granted(self) -> bool:
        """Whether the host refused because the Provider has no grant for the call."""
        return self.code in ("EgressDenied", "ClusterDenied")


class HostFailure(Failure):
    """The host gave no answer to a request. It counts even if a library wraps it in another exception."""
