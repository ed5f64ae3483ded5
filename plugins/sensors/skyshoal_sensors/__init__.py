"""Sensors that work on every vehicle backend."""

from skyshoal.hooks import Backend, hookimpl

SKYSHOAL_API = 1


@hookimpl
def skyshoal_sensors() -> list[Backend]:
    return [
        Backend(name, summary, f"{__name__}.sensors:{kind}", f"{__name__}.sensors:{kind}Settings")
        for name, kind, summary in [
            ("current", "Current", "Battery current, voltage, power and energy used."),
            ("baro", "Baro", "Air pressure, and the height that it implies."),
            ("gps", "Gps", "Latitude, longitude and altitude, and the same in metres."),
            ("depth", "Depth", "Depth and water pressure."),
        ]
    ]
