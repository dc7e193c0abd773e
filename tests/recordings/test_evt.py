import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from e2vid.recordings import open_recording
from e2vid.recordings.formats.prophesee.evt import Evt2Decoder, Evt3Decoder

from .encoders import assert_same, encode, evt2_words, random_events, raw_header


def evt3_word_by_word(words):
    """The specification, for times that never wrap."""
    events, triggers = [], []
    high, low, y, x, p = None, 0, 0, 0, 0
    for word in words:
        kind, value = divmod(word, 4096)
        if kind == 8:
            high, low = value, low if value == (high or 0) else 0
        elif high is None:
            continue
        elif kind == 6:
            low = value
        elif kind == 0:
            y = value % 2048
        elif kind == 2:
            events.append((value % 2048, y, high * 4096 + low, value // 2048))
        elif kind == 3:
            p, x = divmod(value, 2048)
        elif kind in (4, 5):
            span = 12 if kind == 4 else 8
            events += [(x + i, y, high * 4096 + low, p) for i in range(span) if value >> i & 1]
            x += span
        elif kind == 10:
            triggers.append((high * 4096 + low, value >> 8, bool(value & 1)))
    return events, triggers


def evt21_word_by_word(words, masks):
    events, triggers, high = [], [], None
    for word, mask in zip(words, masks, strict=True):
        kind = word >> 28
        if kind == 8:
            high = word % 2**28
        elif high is not None:
            t, x, y = high * 64 + (word >> 22) % 64, (word >> 11) % 2048, word % 2048
            events += [(x + i, y, t, kind) for i in range(32) if kind <= 1 and mask >> i & 1]
            triggers += [(t, (word >> 8) % 32, bool(word & 1))] * (kind == 10)
    return events, triggers


def gathered(batches):
    events = [row for b in batches for row in zip(*(c.tolist() for c in b[:4]), strict=True)]
    return events, [row for batch in batches for row in batch.triggers.tolist()]


seeds = st.integers(0, 2**32)
cuts = st.lists(st.integers(0, 400), max_size=12).map(sorted)


@given(seeds, cuts)
def test_any_evt3_words_cut_anywhere_follow_the_specification(seed, cuts):
    words = np.random.default_rng(seed).integers(0, 2**16, 400, np.uint16)
    words[words >> 12 == 8] &= 0x8003
    batches = list(map(Evt3Decoder().decode, np.split(words, cuts)))
    assert gathered(batches) == evt3_word_by_word(words.tolist())


@given(seeds, cuts, st.booleans())
def test_any_evt2_words_cut_anywhere_follow_the_specification(seed, cuts, vectors):
    words, masks = np.random.default_rng(seed).integers(0, 2**32, (2, 400), np.uint32)
    words[words >> 28 == 8] &= 0x80FFFFFF
    decoder = Evt2Decoder()
    pieces = zip(np.split(words, cuts), np.split(masks, cuts), strict=True)
    batches = [decoder.decode(piece, mask if vectors else None) for piece, mask in pieces]
    expected = evt21_word_by_word(words.tolist(), masks.tolist() if vectors else [1] * 400)
    assert gathered(batches) == expected


@pytest.mark.parametrize(
    ("name", "bits"),
    [("evt3.raw", 24), ("evt2.raw", 34), ("evt21.raw", 34), ("cd.dat", 32), ("davis.aedat", 31)],
)
def test_the_clock_wrap_is_undone(tmp_path, name, bits):
    events = random_events(80_000, start_us=2**bits - 10**6, mean_gap_us=500)
    assert_same(open_recording(encode(tmp_path, name, events)).read(), events)


def test_a_late_stamp_from_before_the_wrap_is_only_late(tmp_path):
    events = random_events(4)
    events.t[:] = 2**32 + np.array([-5, 2, -1, 7])
    found = open_recording(encode(tmp_path, "cd.dat", events)).read()
    assert (found.t - 2**32).tolist() == [-5, 2, 2, 7]


def test_triggers_are_chosen_by_channel_and_edge(tmp_path):
    path = tmp_path / "triggers.raw"
    words = [0x8001, 0x6005, 0xA001, 0x0003, 0x2004, 0x6009, 0xA000, 0x600B, 0xA601]
    path.write_bytes(raw_header("EVT3") + np.array(words, "<u2").tobytes())
    recording = open_recording(path)
    assert (recording.trigger_times_us() - 4096).tolist() == [5, 11]
    assert (recording.trigger_times_us(0, "both") - 4096).tolist() == [5, 9]
    assert (recording.trigger_times_us(6, "falling") - 4096).tolist() == []
    with pytest.raises(ValueError, match="rising, falling, both"):
        recording.trigger_times_us(edge="up")


def test_an_old_header_names_the_sensor_and_may_be_followed_by_a_percent_byte(tmp_path):
    events = random_events(50, start_us=ord("%") << 6)
    path = tmp_path / "old.raw"
    header = b"% evt 2.0\n% plugin_name hal_plugin_gen31_fx3\n"
    path.write_bytes(header + evt2_words(events).astype("<u4").tobytes())
    recording = open_recording(path)
    assert (recording.width, recording.height) == (640, 480)
    assert_same(recording.read(), events)


@pytest.mark.parametrize("name", ["evt21.raw", "evt21_legacy.raw"])
def test_evt21_word_order_is_found_where_unstated(tmp_path, name):
    events = random_events(500, start_us=1000)
    path = encode(tmp_path, name, events)
    path.write_bytes(path.read_bytes().replace(b"endianness", b"irrelevant"))
    assert_same(open_recording(path).read(), events)
