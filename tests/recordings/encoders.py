"""Writers of each format, from its specification or by another library, to test readers against."""

import gzip
import struct
import sys
import zipfile
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.io import savemat

from e2vid.events import Events
from e2vid.recordings import open_recording

try:
    import faery
    from faery.extension import aedat
except ImportError:  # it has no wheel for macOS
    faery = None

WIDTH, HEIGHT = 346, 260
PACKET = 5000
BY_FAERY = (".aedat4", ".es")


def random_events(count, seed=0, start_us=0, mean_gap_us=3.0):
    """Events that reach the sensor's far corner, so that its size can be inferred."""
    rng = np.random.default_rng(seed)
    t = start_us + np.cumsum(rng.exponential(mean_gap_us, count)).astype(np.int64)
    x, y = rng.integers(0, WIDTH, count), rng.integers(0, HEIGHT, count)
    x[-1], y[-1] = WIDTH - 1, HEIGHT - 1
    return Events.checked(x, y, t, rng.integers(0, 2, count), WIDTH, HEIGHT)


def assert_same(found, expected):
    for name, left, right in zip("xytp", found.columns, expected.columns, strict=True):
        assert left.dtype == right.dtype
        np.testing.assert_array_equal(left, right, err_msg=name)


def wide(events):
    return [column.astype(np.int64) for column in events.columns]


def packets(events):
    return (events[start : start + PACKET] for start in range(0, len(events), PACKET))


def where_new(values):
    return np.diff(values, prepend=-1) != 0


def interleave(*pairs):
    """Each event's words in turn, from pairs of (word, whether it is written)."""
    words, kept = (
        np.stack(np.broadcast_arrays(*side), axis=1) for side in zip(*pairs, strict=True)
    )
    return words[kept]


def raw_header(encoding):
    return f"% format {encoding};height={HEIGHT};width={WIDTH}\n% end\n".encode()


def evt2_words(events, x_step=1):
    x, y, t, p = wide(events)
    high = 8 << 28 | t >> 6 & 0xFFFFFFF
    change = p << 28 | (t & 63) << 22 | x // x_step * x_step << 11 | y
    return interleave((high, where_new(t >> 6)), (change, True))


def evt2(path, events):
    path.write_bytes(raw_header("EVT2") + evt2_words(events).astype("<u4").tobytes())


def evt21(path, events, endianness="little"):
    words = evt2_words(events, 32)
    masks = np.zeros_like(words)
    masks[words >> 28 <= 1] = 1 << (events.x % 32).astype(np.int64)
    halves = np.stack([masks, words] if endianness == "little" else [words, masks], axis=1)
    path.write_bytes(raw_header(f"EVT21;endianness={endianness}") + halves.astype("<u4").tobytes())


def evt3_words(events):
    """Every fifth event goes in a vector."""
    x, y, t, p = wide(events)
    in_vector = np.arange(len(t)) % 5 == 4
    return interleave(
        (0x8000 | t >> 12 & 0xFFF, where_new(t >> 12)),
        (0x6000 | t & 0xFFF, where_new(t)),
        (y, where_new(y)),
        (0x2000 | p << 11 | x, ~in_vector),
        (0x3000 | p << 11 | x // 20 * 20, in_vector),
        (0x4000 | 1 << x % 20 & 0xFFF, in_vector),
        (0x5000 | 1 << x % 20 >> 12, in_vector),
    ).astype("<u2")


def evt3(path, events):
    path.write_bytes(raw_header("EVT3") + evt3_words(events).tobytes())


def dat(path, events):
    x, y, t, p = wide(events)
    header = f"% Version 2\n% Height {HEIGHT}\n% Width {WIDTH}\n".encode() + b"\x0c\x08"
    path.write_bytes(header + np.stack([t, p << 28 | y << 14 | x], axis=1).astype("<u4").tobytes())


def aedat2_file(path, addresses, t, chip="Davis346B", lines=()):
    named = [f"AEChip: eu.seebetter.ini.chips.davis.{chip}"] if chip else []
    header = "#!AER-DAT2.0\r\n" + "".join(f"# {line}\r\n" for line in [*named, *lines])
    header = header.encode()
    path.write_bytes(header + np.stack([addresses, t], axis=1).astype(">u4").tobytes())


def aedat2(path, events):
    x, y, t, p = wide(events)
    aedat2_file(path, (HEIGHT - 1 - y) << 22 | (WIDTH - 1 - x) << 12 | p << 11, t)


def aedat3_packet(kind, records, overflows=0, source=1):
    count = len(records)
    header = struct.pack(
        "<HH6I", kind, source, records[0].nbytes, 4, overflows, count, count, count
    )
    return header + records.tobytes()


def aedat3(path, events, more=b""):
    parts = [b"#!AER-DAT3.1\r\n#Format: RAW\r\n#Source 1: DAVIS346B\r\n#!END-HEADER\r\n"]
    for start in range(0, len(events), 500):
        x, y, t, p = wide(events[start : start + 500])
        records = np.stack([x << 17 | y << 2 | p << 1 | 1, t % 2**31], axis=1).astype("<u4")
        parts += [aedat3_packet(1, records[t >> 31 == lap], lap) for lap in np.unique(t >> 31)]
    path.write_bytes(b"".join([*parts, more]))


def structured(events):
    table = np.empty(len(events), [("t", "<u8"), ("x", "<u2"), ("y", "<u2"), (("p", "on"), "?")])
    table["x"], table["y"], table["t"], table["on"] = events.columns
    return table


def aedat4_encoder(path, kinds, compression=("lz4", 1), **settings):
    """`kinds` holds each stream's (type, camera)."""
    pytest.importorskip("faery")

    def node(name, nodes=(), **values):
        attributes = {
            key: aedat.DescriptionAttribute("int" if isinstance(value, int) else "string", value)
            for key, value in values.items()
        }
        return aedat.DescriptionNode(name, f"/{name}/", attributes, list(nodes))

    streams = [
        node(
            str(key),
            [node("info", sizeX=WIDTH, sizeY=HEIGHT, source=camera)],
            typeIdentifier=kind,
            **settings,
        )
        for key, (kind, camera) in enumerate(kinds)
    ]
    return aedat.Encoder(path, [node("outInfo", streams)], compression)


def aedat4(path, events, compression=("lz4", 1)):
    with aedat4_encoder(path, [("EVTS", "DAVIS")], compression) as encoder:
        for packet in packets(events):
            encoder.write(0, structured(packet))


def event_stream(path, events):
    stream = faery.events_stream_from_array(structured(events), (WIDTH, HEIGHT))
    stream.to_file(path, zero_t0=False)


def npz(path, events, save=np.savez):
    save(path, x=events.x, y=events.y, t=events.t, p=events.p, width=WIDTH, height=HEIGHT)


def npy(path, events):
    np.save(path, structured(events))


def mat(path, events):
    fields = dict(zip(("x", "y", "ts", "p"), events.columns, strict=True))
    savemat(path, {"TD": fields, "note": "text", "width": WIDTH, "height": HEIGHT})


def evreal(path, events):
    path.mkdir()
    np.save(path / "events_ts.npy", events.t / 1e6)
    np.save(path / "events_xy.npy", np.stack([events.x, events.y], axis=1))
    np.save(path / "events_p.npy", events.p)
    (path / "metadata.json").write_text(f'{{"sensor_resolution": [{HEIGHT}, {WIDTH}]}}')


def dsec(path, events):
    with h5py.File(path, "w") as file:
        file["t_offset"] = events.t[0]
        t = (events.t - events.t[0]).astype(np.uint32)
        for name, column in zip("xytp", (events.x, events.y, t, events.p), strict=True):
            chunks = (min(len(t), 40_000),)
            file.create_dataset(
                f"events/{name}", data=column, chunks=chunks, **hdf5plugin.Blosc("zstd", 1)
            )


def mvsec(path, events, side="left"):
    with h5py.File(path, "a") as file:
        columns = events.x, events.y, events.t / 1e6, events.p * 2.0 - 1
        file[f"davis/{side}/events"] = np.stack(columns, axis=1)


def ecf_chunk(events, packing):
    """`packing` 2: y, x and p together; 1: runs of y, then x and p; 0: runs and masks."""
    x, y, t, p = (column.tolist() for column in wide(events))

    def runs(values):
        starts = np.flatnonzero(where_new(np.array(values)))
        return zip(
            np.take(values, starts).tolist(),
            np.diff(starts, append=len(values)).tolist(),
            strict=True,
        )

    def run(value, count, bits, word):
        full = (1 << bits) - 1
        head = struct.pack(word, value << bits | min(count, full))
        return head + struct.pack("<H", count) * (count >= full)

    def four_in_three(values, bits):
        a, b, c, d = np.pad(values, (0, -len(values) % 4)).reshape(-1, 4).T
        q = bits // 4
        words = a << q | b % (1 << q), b >> q << 2 * q | c % (1 << 2 * q), c >> 2 * q << 3 * q | d
        return np.stack(words, axis=1).astype(f"<u{bits // 8}").tobytes()

    parts, now = [struct.pack("<IQ", len(t) << 2 | packing, t[0])], t[0]
    for stamp, count in runs(t):
        step, now = stamp - now, stamp
        if step >= 15:
            parts.append(bytes(0xF0 | int(digit, 16) for digit in f"{step:x}"[::-1]))
        parts.append(run(step * (step < 15), count, 4, "B"))
    if packing == 2:
        return b"".join([*parts, four_in_three(np.array(y) << 12 | np.array(x) << 1 | p, 32)])
    parts += [run(row, count, 5, "<H") for row, count in runs(y)]
    if packing == 1:
        return b"".join([*parts, four_in_three(np.array(x) << 1 | p, 16)])
    words, previous = [], -1
    for column in x:
        if words and previous < column <= (words[-1] >> 5) + 5:
            words[-1] |= 32 >> (column - (words[-1] >> 5))
        else:
            words.append(column << 5)
        previous = column
    parts.append(np.array(words, "<u2").tobytes())
    return b"".join(parts + [run(sign, count, 7, "B") for sign, count in runs(p)])


def metavision(path, events, step=16384):
    dtype = np.dtype([("x", "<u2"), ("y", "<u2"), ("p", "<i2"), ("t", "<i8")], align=True)
    with h5py.File(path, "w") as file:
        file.attrs["geometry"] = f"{WIDTH}x{HEIGHT}"
        dataset = file.create_dataset(
            "CD/events",
            (len(events),),
            dtype,
            chunks=(step,),
            maxshape=(None,),
            compression=36559,
            allow_unknown_filter=True,
        )
        for index, start in enumerate(range(0, len(events), step)):
            chunk = ecf_chunk(events[start : start + step], 2 - index % 3)
            dataset.id.write_direct_chunk((start,), chunk)


def savetxt(path, events):
    np.savetxt(
        path, np.c_[events.t / 1e6, events.x, events.y, events.p], header=f"{WIDTH} {HEIGHT}"
    )


def text(path, events):
    x, y, t, p = (column.tolist() for column in events.columns)
    rows = (
        f"{t // 10**6}.{t % 10**6:06} {x} {y} {p}\n" for x, y, t, p in zip(x, y, t, p, strict=True)
    )
    data = f"{WIDTH} {HEIGHT}\n{''.join(rows)}".encode()
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("recording.txt", data)
    else:
        path.write_bytes(gzip.compress(data, 1) if path.suffix == ".gz" else data)


_SIZED = "std_msgs/Header header\nuint32 height\nuint32 width\n"
ARRAY, PACKETS = "dvs_msgs/msg/EventArray", "event_camera_msgs/msg/EventPacket"
IMAGE = "sensor_msgs/msg/Image"
_DEFINITIONS = {
    "dvs_msgs/msg/Event": "uint16 x\nuint16 y\nbuiltin_interfaces/Time ts\nbool polarity",
    ARRAY: _SIZED + "Event[] events",
    PACKETS: _SIZED
    + "uint64 seq\nuint64 time_base\nstring encoding\nbool is_bigendian\nuint8[] events",
}


class Ros:
    """Messages and bags as rosbags writes them."""

    def __init__(self, version):
        self.version = version
        self.store = get_typestore(Stores.ROS1_NOETIC if version == 1 else Stores.ROS2_HUMBLE)
        for name, definition in _DEFINITIONS.items():
            self.store.register(get_types_from_msg(definition, name))

    def time(self, t_us):
        return self.store.types["builtin_interfaces/msg/Time"](t_us // 10**6, t_us % 10**6 * 1000)

    def serialised(self, kind, *fields):
        serialise = self.store.serialize_ros1 if self.version == 1 else self.store.serialize_cdr
        return kind, bytes(serialise(self.store.types[kind](*fields), kind))

    def header(self, t_us, seq=0):
        numbered = [seq] if self.version == 1 else []
        return self.store.types["std_msgs/msg/Header"](*numbered, self.time(t_us), "cam")

    def message(self, kind, t_us, *fields, seq=0):
        return self.serialised(kind, self.header(t_us, seq), HEIGHT, WIDTH, *fields)

    def array(self, events, seq=0):
        event = self.store.types["dvs_msgs/msg/Event"]
        rows = zip(*(column.tolist() for column in events.columns), strict=True)
        return self.message(
            ARRAY, 0, [event(x, y, self.time(t), bool(p)) for x, y, t, p in rows], seq=seq
        )

    def packet(self, payload, encoding="evt3", time_base=0, t_us=0, seq=0):
        return self.message(
            PACKETS, t_us, seq, time_base, encoding, False, payload.view(np.uint8).ravel()
        )

    def write(self, path, topics, compression=None, storage="SQLITE3"):
        """`topics` maps a name to its (type, message) pairs."""
        if self.version == 1:
            bag = rosbag1.Writer(path)
            bag.chunk_threshold = 1 << 13
            if compression:
                bag.set_compression(bag.CompressionFormat[compression])
        else:
            bag = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
            if compression:
                bag.set_compression(rosbag2.CompressionMode.STORAGE, rosbag2.CompressionFormat.ZSTD)
        with bag:
            for topic, messages in topics.items():
                connection = bag.add_connection(topic, messages[0][0], typestore=self.store)
                for index, (_, data) in enumerate(messages):
                    bag.write(connection, index, data)


ROS1, ROS2 = Ros(1), Ros(2)


def array_bag(ros, path, events, per_message=100, **settings):
    messages = [ros.array(events[i : i + per_message]) for i in range(0, len(events), per_message)]
    ros.write(path, {"/dvs/events": messages}, **settings)


def packet_bag(ros, path, events, per_message=500, **settings):
    words = evt3_words(events)
    messages = [ros.packet(words[i : i + per_message]) for i in range(0, len(words), per_message)]
    ros.write(path, {"/event_camera/events": messages}, **settings)


ENCODERS = {
    "evt2.raw": evt2,
    "evt21.raw": evt21,
    "evt21_legacy.raw": lambda path, events: evt21(path, events, "legacy"),
    "evt3.raw": evt3,
    "cd.dat": dat,
    "davis.aedat": aedat2,
    "caer.aedat": aedat3,
    "lz4.aedat4": aedat4,
    "zstd.aedat4": lambda path, events: aedat4(path, events, ("zstd", 1)),
    "plain.aedat4": lambda path, events: aedat4(path, events, None),
    "dvs.es": event_stream,
    "plain.npz": npz,
    "compressed.npz": lambda path, events: npz(path, events, np.savez_compressed),
    "structured.npy": npy,
    "struct.mat": mat,
    "evreal": evreal,
    "dsec.h5": dsec,
    "mvsec.hdf5": mvsec,
    "metavision.hdf5": metavision,
    "seconds.txt": text,
    "seconds.zip": text,
    "seconds.txt.gz": text,
    "savetxt.txt": savetxt,
    "arrays.bag": lambda path, events: array_bag(ROS1, path, events),
    "arrays_lz4.bag": lambda path, events: array_bag(ROS1, path, events, compression="LZ4"),
    "arrays_db3": lambda path, events: array_bag(ROS2, path, events),
    "packets.bag": lambda path, events: packet_bag(ROS1, path, events),
    "packets_mcap": lambda path, events: packet_bag(ROS2, path, events, storage="MCAP"),
}
if not faery:
    ENCODERS = {name: write for name, write in ENCODERS.items() if not name.endswith(BY_FAERY)}


def encode(folder, name, events):
    if name.endswith(BY_FAERY):
        pytest.importorskip("faery")
    path = folder / name
    ENCODERS[name](path, events)
    return path


if __name__ == "__main__":  # RECORDING REPEATS FOLDER: files for `e2vid bench readers`
    source, folder = open_recording(sys.argv[1]).read(), Path(sys.argv[3])
    x, y, t, p = source.columns
    laps = (Events(x, y, t - t[0] + k * (t[-1] - t[0] + 1), p) for k in range(int(sys.argv[2])))
    repeated = Events.concatenate(list(laps))
    folder.mkdir(parents=True)
    for name in ENCODERS:
        encode(folder, name, repeated)
