"""Flock and chain on gradysim at its fastest: no logging, a 0.1 s step, tuples as payloads."""

import cmath
import json
import logging
import math
import random
import sys
import time

from gradysim.protocol.interface import IProtocol
from gradysim.protocol.messages.communication import BroadcastMessageCommand, SendMessageCommand
from gradysim.protocol.messages.mobility import GotoCoordsMobilityCommand
from gradysim.simulator.handler.communication import CommunicationHandler, CommunicationMedium
from gradysim.simulator.handler.mobility import MobilityConfiguration, MobilityHandler
from gradysim.simulator.handler.timer import TimerHandler
from gradysim.simulator.simulation import SimulationBuilder, SimulationConfiguration


def measure(agent, count, duration, loss=0):
    side = math.isqrt(count - 1) + 1
    places = [(index % side * 30, index // side * 30, 20) for index in range(count)]

    class Flock(IProtocol):
        def initialize(self):
            self.id = self.provider.get_id()
            rng = random.Random(self.id)
            east, north, up = self.position = places[self.id]
            edge = cmath.rect(100, rng.uniform(0, cmath.tau))
            corners = [edge, edge * (1 + 1j), edge * 1j, 0j]
            self.corners = [(east + c.real, north + c.imag, up) for c in corners]
            self.neighbours = {}
            self.go(self.corners[0])
            self.provider.schedule_timer("", rng.uniform(0, 0.1))

        def go(self, target):
            self.provider.send_mobility_command(GotoCoordsMobilityCommand(*target))

        def handle_timer(self, timer):
            message = BroadcastMessageCommand((self.id, self.position))
            self.provider.send_communication_command(message)
            self.provider.schedule_timer("", self.provider.current_time() + 0.1)

        def handle_packet(self, message):
            self.neighbours[message[0]] = message[1]

        def handle_telemetry(self, telemetry):
            self.position = telemetry.current_position
            if self.corners and math.dist(self.position, self.corners[0]) < 0.3:
                self.corners.append(self.corners.pop(0))
                self.go(self.corners[0])

        def finish(self):
            pass

    class Chain(Flock):
        def handle_timer(self, timer):
            if self.id + 1 < count:
                message = SendMessageCommand(self.position, self.id + 1)
                self.provider.send_communication_command(message)
                self.provider.schedule_timer("", self.provider.current_time() + 0.1)

        def handle_packet(self, ahead):
            self.corners = None
            part = 10 / (math.dist(ahead, self.position) or 1)
            (east, north, up), (x, y, z) = ahead, self.position
            self.go((east + (x - east) * part, north + (y - north) * part, up + (z - up) * part))

    logging.disable(logging.CRITICAL)
    started = time.process_time()
    builder = SimulationBuilder(SimulationConfiguration(duration=duration, execution_logging=False))
    builder.add_handler(TimerHandler())
    builder.add_handler(CommunicationHandler(CommunicationMedium(100, 0.005, loss)))
    builder.add_handler(MobilityHandler(MobilityConfiguration(update_rate=0.1, default_speed=5)))
    for place in places:
        builder.add_node(Flock if agent == "flock" else Chain, place)
    builder.build().start_simulation()
    return {"cpu": (time.process_time() - started) / duration}


if __name__ == "__main__":
    print(json.dumps(measure(**json.loads(sys.argv[1]))))
