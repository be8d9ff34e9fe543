"""One base class for each interface that a plugin can export. wit/provider.wit says what each must do."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Mapping, Sequence
from typing import Any, ClassVar

from .failure import Failure, Kind
from .records import (
    Group,
    GroupSpec,
    InstanceType,
    Launch,
    Machine,
    NodeShape,
    Notice,
    Offering,
    OwnedMachine,
    Progress,
    Traits,
)

type Answer[T] = T | Awaitable[T]
"""Any method may be `async def`."""


class Provider(ABC):
    """Each call from the host gets a new instance. Its `config` is set before `__init__` runs."""

    name: ClassVar[str]
    version: ClassVar[str]
    example: ClassVar[str] = ""
    """A Provider's `spec` in YAML, with the grants that the plugin asks for."""
    parameters_type: ClassVar[type | None] = None
    """A dataclass for a NodeClass's `parameters`. Without one, they are a dict."""
    config: Any
    """Annotate this with a dataclass, which gives its schema too. Otherwise it is a dict."""

    @abstractmethod
    def probe(self) -> Answer[Traits]:
        """Checks the config, the grants and the credentials by using them."""

    def poll(self, token: str) -> Answer[Progress]:
        """Only a plugin that answers `Pending` needs this."""
        raise Failure(Kind.UNSUPPORTED, "NoOperations", "this plugin starts no operation that can be polled")


class Catalog(Provider):
    @abstractmethod
    def list_instance_types(self, parameters: Any) -> Answer[Sequence[InstanceType]]: ...

    @abstractmethod
    def list_offerings(self, parameters: Any) -> Answer[Sequence[Offering]]: ...


class Machines(Catalog):
    """Single machines: the world `machine-provider`."""

    @abstractmethod
    def create_machine(self, launch: Launch) -> Answer[Machine | tuple[Machine, Progress]]:
        """Look for `launch.key` first. It is called again after each operation, until it starts none."""

    @abstractmethod
    def get_machine(self, id: str) -> Answer[OwnedMachine]: ...

    @abstractmethod
    def list_machines(self) -> Answer[Sequence[OwnedMachine]]:
        """All that carry `host.owner()`. Every page or a failure."""

    @abstractmethod
    def delete_machine(self, id: str) -> Answer[Progress]:
        """Called until it raises NOT_FOUND. Refuse a machine that `list_machines` would not return."""


class Groups(Provider):
    """Groups that the cloud itself keeps: the world `group-provider`."""

    @abstractmethod
    def list_groups(self) -> Answer[Sequence[Group]]:
        """Every page or a failure."""

    @abstractmethod
    def get_group(self, id: str) -> Answer[Group]: ...

    @abstractmethod
    def list_members(self, group: Group) -> Answer[Sequence[Machine]]: ...

    @abstractmethod
    def template(self, group: Group) -> Answer[NodeShape]: ...

    @abstractmethod
    def resize(self, group: Group, size: int) -> Answer[Progress]:
        """Sets the absolute size. CONFLICT if the cloud's target is no longer `group.target_size`."""

    @abstractmethod
    def remove_members(self, group: Group, members: list[Machine]) -> Answer[Progress]:
        """Removes exactly these, and lowers the target by one for each. The same CONFLICT applies."""


class GroupAdmin(Groups):
    @abstractmethod
    def create_group(self, spec: GroupSpec) -> Answer[Progress]:
        """Look for `spec.key` first: a repeated call makes nothing."""

    @abstractmethod
    def delete_group(self, group: Group) -> Answer[Progress]:
        """Refuse a group that does not carry `host.owner()`."""


class Notices(Provider):
    @abstractmethod
    def list_notices(self) -> Answer[Sequence[Notice]]:
        """Only what takes a machine down, and has not ended. It may be called every ten seconds."""


class Grants(Provider):
    @abstractmethod
    def required_grants(self) -> Answer[Mapping[str, Any]]:
        """The `egress` and `cluster` of a Provider's spec that this config needs. It runs with no grants."""
