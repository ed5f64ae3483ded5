"""A task that reads packets is resumed without asyncio's help, and must not be able to tell."""

import asyncio
import contextvars

import pytest

from skyshoal import RunFailed

LABEL = contextvars.ContextVar("label")


async def returns(receive, log):
    await receive()
    return await receive()


async def raises(receive, log):
    await receive()
    raise KeyError("from the reader")


async def raises_cancelled(receive, log):
    await receive()
    raise asyncio.CancelledError


async def sleeps_and_yields(receive, log):
    for delay in (0, 0.25, 0, 0.01):
        log(await receive())
        await asyncio.sleep(delay)


async def times_out(receive, log):
    for patience in (0.15, 0.15, 0.01, 0.15, 0.02):
        try:
            async with asyncio.timeout(patience):
                log(await receive())
                await asyncio.sleep(0.03)
        except TimeoutError:
            log("late")
    log(await asyncio.wait_for(receive(), 0.2))


async def cancels_itself(receive, log):
    for then in (receive, lambda: asyncio.sleep(0.01), lambda: asyncio.sleep(0)):
        await receive()
        asyncio.current_task().cancel("enough")
        try:
            await then()
        except asyncio.CancelledError as error:
            log(error.args, asyncio.current_task().uncancel())


async def keeps_its_task_and_context(receive, log):
    task, token = asyncio.current_task(), LABEL.set("mine")
    for _ in range(3):
        await receive()
        log(asyncio.current_task() is task, LABEL.get())
    LABEL.reset(token)


async def shares_the_inbox(receive, log):
    async def read(name):
        for _ in range(3):
            log(name, await receive())

    await receive()
    async with asyncio.TaskGroup() as group:
        group.create_task(read("one"))
        group.create_task(read("other"))
    log(await asyncio.Task(receive()))


async def reads_through_a_generator(receive, log):
    async def pairs():
        while True:
            yield await receive(), await receive()

    async for pair in pairs():
        log(pair)


async def is_cancelled_from_outside(receive, log):
    try:
        while True:
            log(await receive())
    finally:
        log("cleaning up", await receive())


READERS = [
    *(returns, raises, raises_cancelled, sleeps_and_yields, times_out, cancels_itself),
    *(
        keeps_its_task_and_context,
        shares_the_inbox,
        reads_through_a_generator,
        is_cancelled_from_outside,
    ),
]


@pytest.mark.parametrize("reader", READERS)
def test_it_behaves_as_a_reader_of_an_asyncio_queue_does(simulate, reader):
    async def agent(me, through_a_queue: bool):
        lines, queue = [], asyncio.Queue()
        if through_a_queue:
            me.on_packet(queue.put_nowait)

        async def receive():
            return (await (queue.get() if through_a_queue else me.receive())).sent_at

        me.every(0.1, lambda: me.send(me.id, b""))
        task = asyncio.create_task(reader(receive, lambda *line: lines.append((me.time, line))))
        asyncio.get_running_loop().call_later(1.5, task.cancel)
        (ending,) = await asyncio.gather(task, return_exceptions=True)
        return lines, repr(ending), task.cancelled(), me.time

    direct, queued = (
        simulate(agent, params={"through_a_queue": each}, duration=5).results[1]
        for each in (False, True)
    )
    assert direct is not None
    assert direct == queued


def test_the_next_packet_can_be_awaited_with_a_timeout(simulate):
    async def agent(me):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(me.packets()), 1)
        me.send(me.id, b"here")
        return (await asyncio.wait_for(anext(me.packets()), 1)).data.decode()

    assert simulate(agent).results == {1: "here"}


@pytest.mark.parametrize("error", [KeyError, SystemExit])
def test_an_exception_in_a_reader_fails_the_run_at_the_users_line(simulate, error):
    async def agent(me):
        me.every(0.1, lambda: me.send(me.id, b""))
        async for _ in me.packets():
            raise error("from the reader")

    with pytest.raises(RunFailed, match=r'(?s)vehicle 1 failed.*raise error\("from') as failure:
        simulate(agent)
    assert "inbox.py" not in str(failure.value)
