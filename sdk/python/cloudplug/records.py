"""The records of wit/provider.wit, whose comments say more. What a plugin may leave out has a default."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum, StrEnum, auto
from typing import Any

from .failure import Failure, Kind

ON_DEMAND = "on-demand"
SPOT = "spot"
RESERVED = "reserved"


class TaintEffect(StrEnum):
    NO_SCHEDULE = "NoSchedule"
    PREFER_NO_SCHEDULE = "PreferNoSchedule"
    NO_EXECUTE = "NoExecute"


@dataclass
class Taint:
    key: str
    value: str
    effect: TaintEffect


@dataclass
class NodeShape:
    """The Node that a machine will become. Its capacity needs at least `cpu`, `memory` and `pods`."""

    capacity: Mapping[str, str | int]
    _: KW_ONLY
    reserved: Mapping[str, str | int] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    taints: list[Taint] = field(default_factory=list)
    extra: dict[str, str] = field(default_factory=dict)


@dataclass
class Placement:
    instance_type: str
    zone: str | None = None
    capacity_type: str = ON_DEMAND


class State(Enum):
    CREATING = auto()
    RUNNING = auto()
    STOPPED = auto()
    DELETING = auto()


@dataclass
class Machine:
    id: str
    provider_id: str | None
    """Spelt exactly as the Node's `spec.providerID`."""
    state: State | Failure
    """A machine that has failed has the cause as its state."""
    _: KW_ONLY
    extra: dict[str, str] = field(default_factory=dict)


@dataclass
class OwnedMachine(Machine):
    placement: Placement
    key: str | None
    _: KW_ONLY
    labels: dict[str, str] = field(default_factory=dict)
    image: str | None = None


@dataclass
class Pending:
    """The cloud is still at work. The host hands the token to `poll`, possibly after a restart."""

    token: str
    poll_after_ms: int | None = None


@dataclass
class Failed:
    """The cloud accepted the operation, and then failed it."""

    cause: Failure


type Progress = Pending | Failed | None
"""What a write returns as soon as the cloud has accepted it. None says that it is done."""


@dataclass
class Info:
    name: str
    version: str
    config_schema: str
    class_schema: str | None
    example: str


@dataclass(kw_only=True)
class Traits:
    gpu_label: str | None = None
    gpu_types: list[str] = field(default_factory=list)
    currency: str | None = None
    settle_ms: int = 0
    """For this long after a write, a read that does not show it proves nothing."""
    extra: dict[str, str] = field(default_factory=dict)


@dataclass
class InstanceType:
    name: str
    shape: NodeShape


@dataclass
class Offering:
    placement: Placement
    hourly_price: float | None = None
    available: bool = True
    _: KW_ONLY
    labels: dict[str, str] = field(default_factory=dict)
    """Those that depend on the placement, such as the zone's."""
    price_pending: bool = False
    provision_timeout_ms: int | None = None
    extra: dict[str, str] = field(default_factory=dict)


@dataclass
class Group:
    name: str
    id: str
    target_size: int
    _: KW_ONLY
    key: str | None = None
    placement: Placement | None = None
    min_size: int | None = None
    max_size: int | None = None
    initial_size: int | None = None
    busy: bool = False
    frozen: str | None = None
    problem: Failure | None = None
    options: dict[str, str] = field(default_factory=dict)
    extra: dict[str, str] = field(default_factory=dict)
    """The host reads `template` again when this changes."""

    @staticmethod
    def unreadable(name: str, id: str, why: str) -> "Group":
        """For a group whose record makes no sense. The host keeps what it last knew, and others carry on."""
        return Group(name, id, 0, frozen=why, extra={"unreadable": ""})

    def expect_target(self, actual: int) -> None:
        """Raises a conflict unless the cloud's target, just read, is the one that the host planned from."""
        if actual != self.target_size:
            message = f"the target of {self.name} is now {actual}, not {self.target_size}"
            raise Failure(Kind.CONFLICT, "TargetChanged", message)


@dataclass
class GroupSpec:
    key: str
    name: str
    placement: Placement
    _: KW_ONLY
    min_size: int = 0
    max_size: int = 0
    size: int = 0
    labels: dict[str, str] = field(default_factory=dict)
    taints: list[Taint] = field(default_factory=list)
    parameters: Any = field(default_factory=dict)
    extra: dict[str, str] = field(default_factory=dict)


@dataclass
class Launch:
    key: str
    name: str
    placement: Placement
    _: KW_ONLY
    idempotency_token: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    taints: list[Taint] = field(default_factory=list)
    startup_taints: list[Taint] = field(default_factory=list)
    disk_gib: int | None = None
    user_data: bytes | None = field(default=None, repr=False)
    """It may hold a join token: keep it out of logs and exceptions."""
    parameters: Any = field(default_factory=dict)
    extra: dict[str, str] = field(default_factory=dict)

    @property
    def user_data_base64(self) -> str | None:
        return None if self.user_data is None else b64encode(self.user_data).decode()

    @property
    def made_earlier(self) -> Machine | None:
        """The machine that an earlier call made with this key. Make no other, even if it cannot be found."""
        return Machine(self.extra["made"], None, State.CREATING) if "made" in self.extra else None


class NoticeKind(Enum):
    RECLAIM = auto()
    MAINTENANCE = auto()


@dataclass
class Notice:
    provider_id: str
    kind: NoticeKind
    code: str
    deadline_unix_ms: int | None = None
    _: KW_ONLY
    extra: dict[str, str] = field(default_factory=dict)


@dataclass
class Node:
    name: str
    provider_id: str
    _: KW_ONLY
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    owned: bool = False


@dataclass
class NodeCondition:
    provider_id: str
    name: str
    reason: str
    message: str
