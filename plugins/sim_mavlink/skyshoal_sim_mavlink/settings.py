"""The settings of the `mavlink` backend, and those that it shares with the simulated ones."""

import hashlib
import re
from pathlib import Path
from typing import Literal

import attrs

from skyshoal.backend import SettingError, setting

_URL = re.compile(r"(udp|udpin|udpout|tcp|tcpin):[\w.-]+:\d{1,5}|/dev/[^:,]+|COM\d+")


@attrs.frozen
class FleetSettings:
    position_rate: float = setting(
        20.0, "Position reports a second. Below 10, other telemetry slows too.", least=1, most=50
    )
    ready_timeout: float = setting(
        120.0, "Seconds to wait for the autopilot to know its position.", above=0
    )


@attrs.frozen
class MavlinkSettings(FleetSettings):
    url: str | None = setting(
        None, "`/dev/ttyAMA0`, `tcp:HOST:PORT`, `udpin:ADDRESS:PORT` or `udpout:HOST:PORT`."
    )
    urls: tuple[str, ...] = setting((), "In place of `url`: one for each vehicle of the group.")
    baud: int = setting(115200, "For a serial port.", least=1200)
    link_rate: float | None = setting(
        None,
        "Bytes a second that the link carries, for all its vehicles. Telemetry is slowed to fit. "
        "Default: `baud` / 10 on a serial port, and otherwise no limit.",
        above=0,
    )
    signing_key: Path | None = setting(
        None, "A file with the link's MAVLink signing passphrase, or its key in 64 hex digits."
    )
    system_ids: tuple[int, ...] = setting(
        (),
        "The MAVLink system id of each vehicle of the group. Default: that of the only "
        "autopilot on its link, or the vehicle's id where several share one.",
    )
    fence_radius: float = setting(300.0, "How far from the origin it may go.", above=0)
    ceiling: float = setting(100.0, "How high it may go above the place where it armed.", above=0)
    floor: float = setting(1.0, "How low an aircraft may go, but to take off or land.", least=0)
    autopilot_fence: bool = setting(
        True,
        "Whether the autopilot's own fence must be on. `false` says that it is off on purpose.",
    )
    gcs_failsafe: Literal["skyshoal", "station"] = setting(
        "skyshoal", "Whose loss the autopilot's ground-station failsafe is to notice, if it is on."
    )
    alt_tolerance: float = setting(
        5.0, "How far above or below the origin's `alt` an aircraft may stand.", above=0
    )
    on_exit: Literal["return", "land"] = setting(
        "return", "What it does when the run ends, for any reason, or it meets the fence."
    )
    link_timeout: float = setting(
        5.0,
        "Seconds without fresh telemetry after which it is given up, and the run fails.",
        least=1,
    )

    def __attrs_post_init__(self) -> None:
        if self.url and self.urls:
            raise SettingError("url", "give either `url` or `urls`, not both")
        for url in (self.url,) if self.url else self.urls:
            if not _URL.fullmatch(url) or (":" in url and int(url.rpartition(":")[2]) > 65535):
                raise SettingError(
                    "urls" if self.urls else "url",
                    f"{url!r} is none of /dev/NAME, tcp:HOST:PORT, tcpin:ADDRESS:PORT, "
                    "udpin:ADDRESS:PORT and udpout:HOST:PORT",
                )
        if not all(1 <= system <= 254 for system in self.system_ids):
            raise SettingError("system_ids", "must be from 1 to 254")
        if self.floor > self.ceiling:
            raise SettingError("floor", f"is above `ceiling`, {self.ceiling:g}")

    def key(self) -> bytes | None:
        """A passphrase becomes a key by SHA-256, as in Mission Planner and MAVProxy."""
        if not self.signing_key:
            return None
        try:
            text = self.signing_key.read_text("utf-8-sig").strip()
        except (OSError, UnicodeError) as error:
            raise SettingError("signing_key", f"cannot read {self.signing_key}: {error}") from None
        if not text:
            raise SettingError("signing_key", f"{self.signing_key} is empty")
        if re.fullmatch("[0-9a-fA-F]{64}", text):
            return bytes.fromhex(text)
        return hashlib.sha256(text.encode()).digest()
