"""Flooding: every vehicle repeats each packet once."""

import attrs

from skyshoal.backend import setting
from skyshoal_routing.router import BROADCAST, RoutedPacket, Router, RouterSettings


@attrs.frozen
class FloodSettings(RouterSettings):
    jitter: float = setting(
        0.01, "Where frames can collide, a relay waits up to this many seconds.", least=0, most=1e3
    )


class Flood(Router):
    Settings = FloodSettings
    header_bytes = 0
    settings: FloodSettings

    def route(self, packet: RoutedPacket, sender: int | None) -> None:
        if sender is None or not (self.contended and self.settings.jitter):
            self.forward(packet, BROADCAST)
        else:
            self.hold(packet)
            self.after(self.rng.uniform(0, self.settings.jitter), self.forward, packet, BROADCAST)
