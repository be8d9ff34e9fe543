"""Runs a provider natively, under the real host's rules. It needs no build, and opens no socket."""

from .fake_host import NOW_UNIX_MS, OWNER, FakeHost, reply

__all__ = ["NOW_UNIX_MS", "OWNER", "FakeHost", "reply"]
