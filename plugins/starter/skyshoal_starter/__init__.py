"""`skyshoal new-plugin`."""

from skyshoal.hooks import CliCommand, hookimpl

SKYSHOAL_API = 1


@hookimpl
def skyshoal_commands() -> list[CliCommand]:
    return [
        CliCommand("new-plugin", "Start a plugin of your own.", f"{__name__}.command:new_plugin")
    ]
