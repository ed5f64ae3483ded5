"""What the worker is told at its start. The backend's settings document the fields."""

from typing import Any, NamedTuple


class Refusal(Exception):
    """The radios cannot start or go on. The message names the cause and the remedy."""


class Setup(NamedTuple):
    network: str
    seed: int
    frontend: str
    flowgraph: str
    frequency: float
    bitrate: float
    sample_rate: float
    listen: bool
    sense_db: float
    slot: float
    ack: bool
    retries: int
    ack_timeout: float
    mtu: int
    queue: int
    noise_dbm: float
    oscillator_ppm: float
    patience: float
    radios: list[dict[str, Any]]
    """The settings of each radio on this machine, with its vehicle's `id`."""
