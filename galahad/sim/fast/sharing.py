"""One renderer for all of a process's worlds of a scene: each would take 300 MB and seconds."""

from weakref import WeakValueDictionary

from galahad.sim.fast.renderer import FastRenderer

_open: WeakValueDictionary[str, "SharedRenderer"] = WeakValueDictionary()


class SharedRenderer(FastRenderer):
    """A frame depends on its `Moment` alone, so it doesn't matter whose world was drawn before."""

    def __init__(self, xml: str) -> None:
        super().__init__(xml)
        self._xml, self._users = xml, 0

    @classmethod
    def of(cls, xml: str) -> "SharedRenderer":
        """Close it once for each call."""
        renderer = _open[xml] = _open.get(xml) or cls(xml)
        renderer._users += 1
        return renderer

    def close(self) -> None:
        self._users -= 1
        if not self._users:
            del _open[self._xml]
            super().close()
