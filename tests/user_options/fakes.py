"""The classes of `sim=fake` and `executor=inline`.

A run hashes every loaded module that lies beside a user's class. Under `tests`, that set would
grow with each test; here it is always the same two.
"""

import my_policies  # noqa: F401

from tests import fake_world, inline_executor


class FakeSimulator(fake_world.FakeSimulator):
    pass


class InlineExecutor(inline_executor.InlineExecutor):
    pass
