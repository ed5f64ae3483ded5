"""What the core itself announces, through the same hooks as any plugin."""

from skyshoal.hooks import AgentForm, CliCommand, ComponentKind, EventAction, hookimpl

SKYSHOAL_API = 1


@hookimpl
def skyshoal_components() -> list[ComponentKind]:
    return [
        ComponentKind("events", "skyshoal.components.events:EventScheduler"),
        ComponentKind("vehicles", "skyshoal.components.vehicles:VehicleRunner"),
        ComponentKind("sensors", "skyshoal.components.sensors:SensorRunner"),
        ComponentKind("networks", "skyshoal.components.networks:NetworkRunner"),
    ]


@hookimpl
def skyshoal_agent_forms() -> list[AgentForm]:
    return [AgentForm("node", "skyshoal:Node", "skyshoal.agents.host:AgentHost")]


@hookimpl
def skyshoal_event_actions() -> list[EventAction]:
    return [
        EventAction("radio_off", "Switches radios off.", ("vehicles",), ("network",)),
        EventAction("radio_on", "Switches them on again.", ("vehicles",), ("network",)),
        EventAction("kill", "Cuts vehicles' power for good.", ("vehicles",)),
        EventAction("set", "Changes keys of a network.", ("network", "values")),
    ]


@hookimpl
def skyshoal_commands() -> list[CliCommand]:
    return [
        CliCommand(name, summary, f"skyshoal.cli.{place}")
        for name, summary, place in [
            ("run", "Run a scenario file, or a bundled example by name.", "running:run"),
            ("check", "Check a scenario without running it.", "catalogue:check"),
            ("examples", "List the bundled examples.", "catalogue:examples"),
            ("new", "Copy an example into a folder, to edit.", "catalogue:new"),
            ("plugins", "List the backends, or the settings of one.", "catalogue:plugins"),
            ("doctor", "Say what is missing, and how to install it.", "catalogue:doctor"),
        ]
    ]
