"""One writer for each output format. Its module is imported only when it is used."""

from importlib import import_module

from e2vid.reconstruction.writers.writer import Writer

FOLDER_FORMATS = {"png": "folders.PngFolder", "kalibr": "folders.KalibrFolder"}
FILE_FORMATS = {
    "mp4": "movies.Mp4",
    "mov": "movies.Mov",
    "mkv": "movies.Mkv",
    "gif": "movies.Gif",
    "npy": "arrays.Npy",
    "npz": "arrays.Npz",
    "bag": "bag.ImageBag",
    "mcap": "bag.ImageMcap",
    "jpg": "sheet.ContactSheet",
}
FORMATS = FOLDER_FORMATS | FILE_FORMATS | {"raw": "arrays.RawStream"}


def writer_class(format: str) -> type[Writer]:
    if format not in FORMATS:
        raise ValueError(f"unknown output format {format!r}; choose from {', '.join(FORMATS)}")
    module, name = FORMATS[format].split(".")
    return getattr(import_module(f"{__name__}.{module}"), name)
