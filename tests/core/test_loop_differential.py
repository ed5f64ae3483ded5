"""Generated asyncio programs must do on our loop what they do on the standard one."""

import asyncio
import contextlib
import contextvars
import random
import selectors

import pytest

LABEL = contextvars.ContextVar("label", default=None)
LEAVES = [
    "sleep",
    "sleep",
    "yield",
    "raise",
    "label",
    "put",
    "get",
    "set",
    "wait",
    "timer",
    "cancel",
]
BRANCHES = ["gather", "group", "timeout", "wait_for", "first", "completed", "shield", "lock"]
BRANCHES += ["finally", "catch", "catch", "generator", "spawn", "sequence", "sequence"]


def generate(rng, depth=4):
    if not depth or rng.random() < 0.15:
        return rng.choice(LEAVES), rng.getrandbits(30), []
    children = [generate(rng, depth - 1) for _ in range(rng.randint(1, 3))]
    return rng.choice(BRANCHES), rng.getrandbits(30), children


class Program:
    """Logs every start and end. No two delays are alike, since asyncio orders equal ones freely."""

    def __init__(self):
        self.loop, self.log, self.spawned = asyncio.get_running_loop(), [], []
        self.queue, self.event, self.lock = asyncio.Queue(2), asyncio.Event(), asyncio.Lock()
        self.start = self.loop.time()

    def note(self, *what):
        self.log.append([round((self.loop.time() - self.start) * 1e6), LABEL.get(), *what])

    async def main(self, tree):
        with contextlib.suppress(Exception):
            async with asyncio.timeout(100):
                await self.run(tree)
        await asyncio.sleep(50.0000005 * 2)
        for task in self.spawned:
            task.cancel()
        await asyncio.gather(*self.spawned, return_exceptions=True)
        return self.log

    async def run(self, node):
        kind, number, children = node
        self.note("start", kind, number)
        try:
            result = await self.act(kind, number, children, (1 + number % 999_983) / 1e6)
        except BaseException as error:
            self.note(type(error).__name__, number)
            raise
        self.note("end", number, result)
        return number

    async def each(self, children):
        return [await self.run(child) for child in children]

    async def after_a_turn(self, node):
        await asyncio.sleep(0)
        return await self.run(node)

    def spawn(self, coroutine):
        self.spawned.append(asyncio.create_task(coroutine))
        return self.spawned[-1]

    async def stream(self, children, delay):
        try:
            for child in children:
                yield await self.run(child)
        finally:
            await asyncio.sleep(delay)
            self.note("generator closed")

    async def act(self, kind, number, children, delay):
        match kind:
            case "sleep" | "yield":
                await asyncio.sleep(delay if kind == "sleep" else 0)
            case "raise":
                raise KeyError(number)
            case "label":
                LABEL.set(number)
            case "put":
                await self.queue.put(number)
            case "get":
                return await asyncio.wait_for(self.queue.get(), delay)
            case "set":
                self.event.set()
            case "wait":
                await asyncio.wait_for(self.event.wait(), delay)
            case "timer":
                self.loop.call_later(delay, self.note, "timer", number)
                self.loop.call_soon(self.note, "soon", number)
            case "cancel":
                return bool(self.spawned) and self.spawned[number % len(self.spawned)].cancel()
            case "gather":
                tasks = [self.spawn(self.run(child)) for child in children]
                return repr(await asyncio.gather(*tasks, return_exceptions=number % 2))
            case "group":  # one child, since the standard loop cancels several by address
                async with asyncio.TaskGroup() as group:
                    group.create_task(self.run(children[0]))
                    await self.each(children[1:])
            case "timeout":
                async with asyncio.timeout(delay):
                    await self.each(children)
            case "wait_for":
                return await asyncio.wait_for(self.spawn(self.each(children)), delay)
            case "first":
                tasks = [self.spawn(self.run(child)) for child in children]
                done, _ = await asyncio.wait(tasks, timeout=delay, return_when="FIRST_COMPLETED")
                return [task in done for task in tasks]
            case "completed":  # none may be done already, or the standard loop goes by address
                tasks = [self.spawn(self.after_a_turn(child)) for child in children]
                return [await each for each in asyncio.as_completed(tasks)]
            case "shield":
                return await asyncio.shield(self.spawn(self.each(children)))
            case "lock":
                async with asyncio.timeout(delay * 3), self.lock:
                    await self.each(children)
            case "finally":
                try:
                    await self.each(children)
                finally:
                    await asyncio.sleep(delay)
            case "catch":
                with contextlib.suppress(Exception):
                    await self.each(children)
            case "generator":
                async for value in self.stream(children, delay):
                    return value
            case "spawn":
                self.spawn(self.each(children))
            case "sequence":
                return await self.each(children)


class SkippingSelector(selectors.SelectSelector):
    """Gives the standard loop a clock that jumps wherever it would wait."""

    now = 0.0

    def select(self, timeout=None):
        self.now += timeout
        return []


def on_the_standard_loop(main):
    selector = SkippingSelector()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.now
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(main)


async def outcome(seed, eager):
    if eager:
        asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
    program = Program()
    ending = await asyncio.gather(
        program.main(generate(random.Random(seed))), return_exceptions=True
    )
    for task in program.spawned:  # which may grow meanwhile
        await asyncio.gather(task, return_exceptions=True)
    return [type(ending[0]).__name__, program.log]


@pytest.mark.parametrize(
    "eager", [False, True] if hasattr(asyncio, "eager_task_factory") else [False]
)
def test_generated_programs_give_the_same_log(simulate, eager):
    async def agent(me):
        return await outcome(me.id, eager)

    # They share our loop, which must not show either.
    ours = simulate(agent, count=300, backend="static").results
    for seed, log in ours.items():
        assert log == on_the_standard_loop(outcome(seed, eager)), f"program {seed}"
    assert sum(len(log) for _, log in ours.values()) > 5000
