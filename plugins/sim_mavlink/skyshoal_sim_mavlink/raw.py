"""Raw MAVLink for agents."""

import asyncio
from collections.abc import Callable

from skyshoal import Capability, CommandError, Node
from skyshoal_sim_mavlink.autopilot import long_command
from skyshoal_sim_mavlink.link import OUR_COMPONENT, Message, mav

__all__ = ["Mavlink", "mav"]


def unpack(frames: bytes) -> list[Message]:
    return mav.MAVLink(None).parse_buffer(frames) or []


class Mavlink(Capability):
    """`me.use(Mavlink)` talks to the vehicle's own autopilot in pymavlink's messages."""

    name = "mavlink"

    def __init__(self, me: Node) -> None:
        super().__init__(me)
        self.latest: dict[str, Message] = {}
        """The last message of each type, since `use`."""
        self._callbacks: list[Callable[[Message], object]] = []
        self.post(b"")  # until now, the backend spares itself the forwarding

    def send(self, message: Message) -> None:
        """A `target_system` of 0 stands for this vehicle's autopilot."""
        self.post(message.pack(mav.MAVLink(None)))

    def on_message(self, callback: Callable[[Message], object]) -> None:
        """Calls back with every message from the vehicle."""
        self._callbacks.append(callback)

    async def receive(self, kind: str, where: Callable[[Message], object] = bool) -> Message:
        """The next message of a type, such as "VFR_HUD", that passes the test."""
        if not hasattr(mav, f"MAVLINK_MSG_ID_{kind}"):
            raise ValueError(f"MAVLink has no message {kind!r}")
        arrived: asyncio.Future[Message] = asyncio.get_running_loop().create_future()

        def look(message: Message) -> None:
            if not arrived.done() and message.get_type() == kind and where(message):
                arrived.set_result(message)

        self._callbacks.append(look)
        try:
            return await arrived
        finally:
            self._callbacks.remove(look)

    async def command(self, command: int, *parameters: float, tries: int = 5) -> None:
        """Sends a COMMAND_LONG until it is acknowledged. Raises `CommandError` on a refusal."""
        message, said_before = long_command(command, *parameters), self.latest.get("STATUSTEXT")
        for attempt in range(tries):
            message.confirmation = attempt
            self.send(message)
            try:
                async with asyncio.timeout(1):
                    ack = await self.receive(
                        "COMMAND_ACK",
                        lambda ack: (
                            ack.command == command and ack.target_component in (0, OUR_COMPONENT)
                        ),
                    )
            except TimeoutError:
                continue
            if ack.result in (mav.MAV_RESULT_ACCEPTED, mav.MAV_RESULT_IN_PROGRESS):
                return
            await asyncio.sleep(0.5)  # its reason follows the acknowledgement
            said = self.latest.get("STATUSTEXT")
            reason = f'. It said: "{said.text}"' if said and said is not said_before else ""
            raise CommandError(
                f"the autopilot refused command {command} (result {ack.result}){reason}"
            )
        raise CommandError(f"the autopilot did not acknowledge command {command}")

    def on_post(self, data: bytes) -> None:
        for message in unpack(data):
            self.latest[message.get_type()] = message
            for callback in list(self._callbacks):
                callback(message)
