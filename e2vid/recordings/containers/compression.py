"""Unpacking the compressed blocks of AEDAT 4 files and ROS bags, in bounded memory."""

import bz2
from compression import zstd

import lz4.frame

MAX_BLOCK_BYTES = 1 << 29


def unpacked(data: bytes, method: str) -> bytes:
    """`method` is lz4, zstd, bz2 or none."""
    try:
        if method == "lz4":
            context = lz4.frame.create_decompression_context()
            # The library allocates its limit in advance, so start from a likely size.
            parts, size, finished = [], 0, False
            rest = memoryview(data)
            while not finished and size < MAX_BLOCK_BYTES:
                part, used, finished = lz4.frame.decompress_chunk(context, rest, 4 * len(data))
                if not part and not used:
                    break
                parts.append(part)
                rest, size = rest[used:], size + len(part)
            block = b"".join(parts)
        elif method in ("zstd", "bz2"):
            stream = zstd.ZstdDecompressor() if method == "zstd" else bz2.BZ2Decompressor()
            block, finished = stream.decompress(data, MAX_BLOCK_BYTES), stream.eof
        elif method == "none":
            return data
        else:
            raise ValueError(f"is compressed with {method}, which is not read")
    except RuntimeError, OSError, zstd.ZstdError:
        finished = False
    if not finished:
        raise ValueError(f"is damaged, or unpacks to over {MAX_BLOCK_BYTES >> 20} MB")
    return block
