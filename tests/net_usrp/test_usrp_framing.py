import zlib

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skyshoal_net_usrp.worker.framing import SHORTEST_FRAME_BITS, Deframer, Frame, encode

ids = st.integers(0, 65_535)
frames = st.builds(
    Frame, st.integers(0, 3), ids, ids, st.integers(0, 2**32 - 1), st.binary(max_size=200)
)
CODE, CONTENT = 16 * 8, 28 * 8


def bits_of(frame, network="sdr"):
    return np.unpackbits(np.frombuffer(encode(frame, network), np.uint8))


def find(*pieces):
    deframer = Deframer("sdr")
    return [found.frame for piece in pieces for found in deframer.feed(piece)]


@given(st.lists(st.tuples(st.integers(0, 300), frames), max_size=4), st.integers(1, 700))
def test_frames_are_found_however_the_stream_is_cut(sent, piece):
    random = np.random.default_rng(0)
    parts = [np.append(random.integers(0, 2, gap, np.uint8), bits_of(frame)) for gap, frame in sent]
    stream = np.concatenate([np.zeros(0, np.uint8), *parts])
    assert find(*np.split(stream, range(piece, len(stream), piece))) == [f for _, f in sent]


@given(frames, st.data())
def test_a_flipped_bit_never_gives_a_frame(frame, data):
    bits = bits_of(frame)
    bits[data.draw(st.integers(CODE + 64, len(bits) - 65))] ^= 1
    assert find(bits) == []


@given(frames, st.sets(st.integers(CODE, CODE + 63), max_size=9))
def test_the_access_code_may_have_six_wrong_bits(frame, wrong):
    bits = bits_of(frame)
    bits[list(wrong)] ^= 1
    assert find(bits) == ([frame] if len(wrong) <= 6 else [])


def test_a_long_frame_that_breaks_off_hides_no_later_one():
    short = Frame(0, 1, 2, 3, b"short")
    assert find(bits_of(Frame(0, 1, 2, 2, bytes(1400)))[:400], bits_of(short)) == [short]


def test_another_networks_frames_are_ignored():
    assert find(bits_of(Frame(0, 1, 2, 3, b"hello"), "other")) == []


def test_zeros_are_whitened():
    content = bits_of(Frame(0, 0, 0, 0, bytes(1400)))[CONTENT:-64]
    assert 0.48 < content.mean() < 0.52
    assert np.diff(np.flatnonzero(np.diff(content))).max() < 20


def test_the_layout_is_the_documented_one():
    raw, blank = encode(Frame(1, 2, 3, 4, b"hi"), "sdr"), encode(Frame(0, 0, 0, 0, bytes(6)), "sdr")
    assert raw[:28] == b"\x55" * 16 + bytes.fromhex("acdda4e2f28c20fc 000f 000f")
    content = bytes.fromhex("01 0002 0003 00000004") + b"hi"
    unwhitened = bytes(a ^ b for a, b in zip(raw[28:-8], blank[28:43], strict=True))
    assert unwhitened == content + zlib.crc32(b"sdr" + content).to_bytes(4)
    assert len(bits_of(Frame(0, 0, 0, 0))) == SHORTEST_FRAME_BITS
