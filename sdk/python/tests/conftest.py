import pytest
from cloudplug import Failure, Provider
from cloudplug.testing import FakeHost


class Errand(Provider):
    """Runs the function that it is given, in a read or in a write."""

    name, version = "errand", "1"

    def probe(self, work):
        return work()

    resize = delete_machine = required_grants = probe


@pytest.fixture
def host():
    return FakeHost(Errand)


@pytest.fixture
def failure():
    def of(call, *arguments):
        with pytest.raises(Failure) as raised:
            call(*arguments)
        return raised.value

    return of
