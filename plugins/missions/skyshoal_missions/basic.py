"""Agents for vehicles that only need to be there."""

import asyncio

from skyshoal import Node


async def idle(me: Node) -> None:
    """Does nothing, for as long as the run lasts. A ground station can take the vehicle."""
    me.on_packet(lambda packet: None)
    await asyncio.Event().wait()


async def hover(me: Node, height: float = 5.0) -> None:
    """Takes off and stays there."""
    await me.takeoff(height)
    await idle(me)
