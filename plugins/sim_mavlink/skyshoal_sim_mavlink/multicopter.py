"""How a multicopter lands and goes home, whichever firmware flies it."""

import math

from skyshoal_sim_mavlink.autopilot import Refusal, Task
from skyshoal_sim_mavlink.firmware import Firmware

_LIFT_OFF_WITHIN, _STOP_WITHIN = 30.0, 20.0


class Multicopter(Firmware):
    returning = ""
    """The mode in which it flies home and lands."""
    retreat_lands = True

    def stop(self) -> Task[None]:
        """Before a landing."""
        yield from self.hold()

    def await_lift_off(self, began: float) -> Task[None]:
        autopilot = self.autopilot
        yield from autopilot.wait(
            _LIFT_OFF_WITHIN, lambda: not self.on_ground or not autopilot.armed
        )
        if self.on_ground:
            raise Refusal(f"it armed, but did not leave the ground{autopilot.said(began)}")

    def land(self) -> Task[None]:
        # LAND descends while it brakes, so from low down it would touch the ground at speed.
        if self.is_guided:
            stopping, deadline = self.stop(), self.autopilot.now + _STOP_WITHIN
            while math.hypot(*self.velocity[:2]) > 1 and self.autopilot.now < deadline:
                next(stopping, None)
                yield
        yield from self.enter("LAND")

    def retreat(self, home: bool) -> Task[None]:
        if self.on_ground:
            try:
                yield from self.disarm()
            except Refusal:  # it has just lifted off
                yield from self.enter("LAND")
        elif home and not self.landing:
            yield from self.enter_either(self.returning, "LAND")
        else:
            yield from self.land()
