"""What a file's samples mean as colours, in the forms that different formats can hold."""

import struct
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image
from PIL.ExifTags import Base as Tag

# The x and y of white, red, green and blue.
D65 = (0.3127, 0.3290)
SRGB = (*D65, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06)
ADOBE_RGB = (*D65, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06)
ADOBE_GAMMA = 563 / 256
# By their numbers in ITU-T H.273, which PNG's cICP chunk, AVIF and HEIC use.
PRIMARIES = {
    9: (*D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
    12: (*D65, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
}
GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0}
HDR_TRANSFERS = (16, 18)

PNG_CHUNKS = (b"cICP", b"mDCV", b"cLLI", b"sRGB", b"gAMA", b"cHRM")
BOXES_BYTES = 1 << 16
"""An AVIF describes its image within this many bytes of its start."""
D50 = np.array([0.9642, 1.0, 0.8249])
BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)


@dataclass
class Colour:
    icc_profile: bytes | None = None
    png_chunks: dict[bytes, bytes] = field(default_factory=dict)

    @property
    def is_hdr(self) -> bool:
        return self.png_chunks.get(b"cICP", b"\0\0")[1] in HDR_TRANSFERS

    def as_profile(self) -> bytes | None:
        """For the formats that have no chunks. None stands for sRGB."""
        chunks, primaries, gamma = self.png_chunks, SRGB, None
        if self.icc_profile:
            return self.icc_profile
        if code := chunks.get(b"cICP"):
            primaries, gamma = PRIMARIES.get(code[0], SRGB), GAMMAS.get(code[1])
        elif b"sRGB" not in chunks:
            if b"cHRM" in chunks:
                primaries = tuple(np.frombuffer(chunks[b"cHRM"], ">u4") / 100_000)
            if stored := int.from_bytes(chunks.get(b"gAMA", b"")):
                gamma = 100_000 / stored
        is_srgb = np.allclose(primaries, SRGB, atol=0.002) and abs((gamma or 2.2) - 2.2) < 0.02
        return None if is_srgb or min(primaries[1::2]) <= 0 else rgb_profile(primaries, gamma)


def read_colour(path: Path, image: Image.Image) -> Colour:
    if image.mode in ("CMYK", "LAB"):  # which are read as sRGB
        return Colour()
    profile = image.info.get("icc_profile") or _profile_from_exif(image)
    if image.format == "PNG":
        return Colour(profile, _png_chunks(path))
    if image.format in ("AVIF", "HEIF") and (box := isobmff_box(path, b"colrnclx", 4)):
        primaries, transfer = struct.unpack(">HH", box)
        if transfer in HDR_TRANSFERS or (primaries in PRIMARIES and not profile):
            return Colour(None, {b"cICP": bytes([primaries, transfer, 0, 1])})
    return Colour(profile)


def isobmff_box(path: Path, name: bytes, size: int) -> bytes:
    """The first bytes of the first box of this name in an AVIF or HEIC, if it has one."""
    with path.open("rb") as file:
        return file.read(BOXES_BYTES).partition(b"mdat")[0].partition(name)[2][:size]


def rgb_profile(primaries: tuple[float, ...], gamma: float | None, name: str = "RGB") -> bytes:
    """An ICC profile, version 2. Without a gamma it has sRGB's curve."""
    x, y = np.reshape(primaries, (4, 2)).T
    white, *colours = np.stack([x / y, np.ones(4), (1 - x - y) / y], axis=1)
    matrix = np.transpose(colours) * np.linalg.solve(np.transpose(colours), white)
    gains = np.diag(BRADFORD @ D50 / (BRADFORD @ white))
    matrix = np.linalg.solve(BRADFORD, gains @ BRADFORD @ matrix)  # profiles are relative to D50

    level = np.linspace(0, 1, 1024)
    srgb = np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)
    points = np.round(65535 * srgb if gamma is None else [256 * gamma]).astype(">u2")
    curve = b"curv" + struct.pack(">4xI", len(points)) + points.tobytes()

    def fixed(values: np.ndarray) -> bytes:
        return np.round(values * 65536).astype(">i4").tobytes()

    tags = {
        b"desc": b"desc" + struct.pack(">4xI", len(name) + 1) + name.encode() + bytes(79),
        b"cprt": b"text" + bytes(4) + b"No copyright\0",
        b"wtpt": b"XYZ " + bytes(4) + fixed(D50),
    }
    for letter, column in zip((b"r", b"g", b"b"), matrix.T, strict=True):
        tags |= {letter + b"XYZ": b"XYZ " + bytes(4) + fixed(column), letter + b"TRC": curve}
    table, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for signature, data in tags.items():
        table += struct.pack(">4sII", signature, start + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    kind = (start + len(body), 0x02100000, b"mntrRGB XYZ ", b"acsp", fixed(D50))
    return struct.pack(">I4xI12s12x4s28x12s48x", *kind) + table + body


def fits(profile: bytes, is_grey: bool) -> bool:
    """A profile describes either grey or RGB samples."""
    return profile[16:20] == (b"GRAY" if is_grey else b"RGB ")


def _profile_from_exif(image: Image.Image) -> bytes | None:
    """Cameras mark Adobe RGB with the index R03, or by its primaries, and embed no profile."""
    exif = image.getexif()
    proper = exif.get_ifd(ExifTags.IFD.Exif)
    if image.mode != "RGB" or proper.get(Tag.ColorSpace) == 1:  # which is sRGB
        return None
    has_index = ExifTags.IFD.Interop in proper
    index = exif.get_ifd(ExifTags.IFD.Interop).get(1) if has_index else None
    stated = np.hstack([exif.get(Tag.WhitePoint, ()), exif.get(Tag.PrimaryChromaticities, ())])
    primaries = tuple(map(float, stated)) if len(stated) == len(SRGB) else SRGB
    if index == "R03" or np.allclose(primaries, ADOBE_RGB, atol=0.002):
        return rgb_profile(ADOBE_RGB, ADOBE_GAMMA, "Compatible with Adobe RGB (1998)")
    if np.allclose(primaries, SRGB, atol=0.002) or not min(primaries) > 0:
        return None
    return rgb_profile(primaries, float(proper.get(Tag.Gamma, 2.2)))


def _png_chunks(path: Path) -> dict[bytes, bytes]:
    """Pillow drops those that it does not know."""
    chunks = {}
    with path.open("rb") as file:
        file.seek(8)
        while (head := struct.unpack(">I4s", file.read(8)))[1] != b"IDAT":
            length, name = head
            if name in PNG_CHUNKS:
                chunks[name] = file.read(length)
            file.seek(4 if name in PNG_CHUNKS else length + 4, 1)
    return chunks
