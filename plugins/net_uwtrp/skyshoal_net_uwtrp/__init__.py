"""Underwater networks: an acoustic channel, with a token ring or ALOHA on it."""

from pathlib import Path

from skyshoal.hooks import Backend, CliCommand, Example, hookimpl

SKYSHOAL_API = 1


@hookimpl
def skyshoal_networks() -> list[Backend]:
    return [
        Backend(name, summary, f"{__name__}.network:{kind}", f"{__name__}.settings:{settings}")
        for name, kind, settings, summary in [
            ("uwtrp", "Uwtrp", "RingSettings", "Acoustic modems that pass a token, and forward."),
            ("aloha", "Aloha", "AcousticSettings", "Acoustic modems that send at will."),
        ]
    ]


@hookimpl
def skyshoal_examples() -> list[Example]:
    return [
        Example(name, summary, Path(__file__).parent / name.replace("-", "_") / "scenario.toml")
        for name, summary in [
            ("auv-formation", "Six AUVs keep formation over an acoustic token ring."),
            ("auv-gateway", "A buoy with a modem and a radio links AUVs to drones."),
        ]
    ]


@hookimpl
def skyshoal_commands() -> list[CliCommand]:
    summary = "Plot throughput, delay and fairness against load, for uwtrp and aloha."
    return [CliCommand("acoustic-load", summary, f"{__name__}.study:acoustic_load")]
