"""Built-in vehicles, stepped together as arrays."""

from skyshoal.hooks import Backend, hookimpl

SKYSHOAL_API = 1

_VEHICLES = [
    ("multirotor", "Multirotor", "Flies like ArduCopter, with wind and a battery."),
    ("plane", "Plane", "A fixed wing: it keeps its airspeed, and circles its target."),
    ("rover", "Rover", "A ground vehicle or boat that can turn on the spot."),
    ("auv", "Auv", "An underwater vehicle, carried by the current."),
    ("unicycle", "Unicycle", "Flies where it points; speed, turn and climb each lag."),
    ("static", "Static", "A fixed station, at any height or depth."),
]


@hookimpl
def skyshoal_vehicles() -> list[Backend]:
    return [
        Backend(name, summary, f"{__name__}.{name}:{kind}", f"{__name__}.{name}:{kind}Settings")
        for name, kind, summary in _VEHICLES
    ]


@hookimpl
def skyshoal_defaults() -> dict[str, str]:
    return {"vehicles": "multirotor", "stations": "static"}
