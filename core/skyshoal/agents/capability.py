"""Typed extras that plugins add to `Node`."""

from typing import ClassVar

from skyshoal.agents.node import Node


class Capability:
    """The agent's end of a feature that only some backends have. `me.use(Class)` makes one."""

    name: ClassVar[str] = ""
    """A backend that provides it lists this name. Empty if the `Node` API is all it needs."""

    def __init__(self, me: Node) -> None:
        self.me = me

    def post(self, data: bytes) -> None:
        """Sends bytes to the backend's `on_extra`."""
        self.me._host.posts.post(self.me.id, self.name, data)

    def on_post(self, data: bytes) -> None:
        """Gets what the backend posts, starting with the latest from before `use`."""
