"""A process that serves one component: `python -m skyshoal.kernel.worker ADDRESS NAME`."""

import os
import sys
from pathlib import Path

import msgspec
import zmq

from skyshoal.backend import RunInfo
from skyshoal.errors import ScenarioError
from skyshoal.kernel.component import encode
from skyshoal.kernel.remote import Assignment
from skyshoal.kernel.roles import build
from skyshoal.registry import Registry
from skyshoal.scenario import Scenario, resolve


def serve(address: str, name: str) -> None:
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
    socket.setsockopt(zmq.ROUTING_ID, name.encode())
    socket.connect(address)
    socket.send(b"")
    assignment = msgspec.msgpack.decode(socket.recv(), type=Assignment)
    sys.path[:] = assignment.import_path
    scenario = Scenario(**assignment.scenario)
    scenario.folder = Path(assignment.scenario_folder)
    registry = Registry()
    try:
        plan = resolve(scenario, registry, check_agents=False)
    except ScenarioError as error:
        socket.send(encode(([], f"{name} cannot run in another process: {error}")))
        return
    folder, local = Path(assignment.run_folder), frozenset(assignment.local)
    run = RunInfo(plan, folder, assignment.options, local, assignment.unattended)
    component = build(assignment.role, run, registry)
    socket.send(encode((component.topics, "")))
    parent = os.getppid()
    socket.setsockopt(zmq.RCVTIMEO, 1000)
    while os.getppid() == parent:
        try:
            grant = socket.recv()
        except zmq.Again:
            continue
        socket.send(component.serve(grant))


if __name__ == "__main__":
    os.environ["SKYSHOAL_WORKER"] = "1"
    serve(*sys.argv[1:])
