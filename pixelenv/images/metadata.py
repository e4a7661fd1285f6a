"""One rule for metadata: what describes the picture is kept, and what describes its geometry is
made true for the new size, or dropped."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from xml.dom import minidom
from xml.parsers.expat import ExpatError

import numpy as np
from PIL import ExifTags, Image
from PIL.ExifTags import Base as Tag

from pixelenv.images.colour import Colour, read_colour
from pixelenv.images.opening import SIDEWAYS

Tags = dict[int, Any]

# Of a TIFF's main tags, most say how its pixels are stored, and private ones may mean anything.
DESCRIPTIVE = {Tag.DocumentName, Tag.ImageDescription, Tag.Make, Tag.Model, Tag.PageName}
DESCRIPTIVE |= {Tag.Software, Tag.DateTime, Tag.Artist, Tag.HostComputer, Tag.Copyright}
DESCRIPTIVE |= {Tag.WhitePoint, Tag.PrimaryChromaticities, Tag.Rating, Tag.RatingPercent}
DESCRIPTIVE |= {Tag.XPTitle, Tag.XPComment, Tag.XPAuthor, Tag.XPKeywords, Tag.XPSubject}
DESCRIPTIVE |= {Tag.DateTimeOriginal, Tag.ExposureTime, Tag.FNumber, Tag.FocalLength}
DESCRIPTIVE |= {Tag.ResolutionUnit, Tag.XResolution, Tag.YResolution}
STALE = {Tag.ExifImageWidth, Tag.ExifImageHeight, Tag.CompressedBitsPerPixel, 0x9214, 0xA214}
STALE |= {ExifTags.IFD.Interop, Tag.SpatialFrequencyResponse}  # the numbers place the subject
RESOLUTIONS = [
    (Tag.XResolution, Tag.YResolution),
    (Tag.FocalPlaneXResolution, Tag.FocalPlaneYResolution),
]
PIXEL_SCALE, TIE_POINTS, TRANSFORMATION, GEO_KEYS = 33550, 33922, 34264, 34735
GEOTIFF = (PIXEL_SCALE, TIE_POINTS, TRANSFORMATION, GEO_KEYS, 34736, 34737, 42112, 42113)
PIXEL_IS_POINT = (1025, 0, 1, 2)
IPTC_RESOURCE = 0x0404
# tifffile, OME and slide scanners write the image's size into its description.
SIZE_IN_DESCRIPTION = re.compile(r'"shape"|^shape=|SizeX=|^Aperio')
GEOMETRY = re.compile(
    "Width|Height|ImageLength|Dimension|Resolution|Orientation|Region|Crop|Thumbnail|BitsPerSample"
    "|Subject(Area|Location)|ImageSize"
)
# XMP about data that is attached to the file, or about edits that are already in its pixels.
ATTACHED = re.compile(
    r"ns\.google\.com/photos/(?!1.0/panorama)|gain-?map|camera-raw|xmp/note", re.I
)
COPIES_IN_TEXT = re.compile(r"XML:com.adobe.xmp|Raw profile type (?!iptc)")


@dataclass
class Metadata:
    colour: Colour = field(default_factory=Colour)
    exif: Tags = field(default_factory=dict)
    """The EXIF block proper and the GPS block are dicts within it."""
    dpi: tuple[float, float] | None = None
    xmp: bytes | None = None
    iptc: bytes | None = None
    text: dict[str, str] = field(default_factory=dict)
    """A PNG's text chunks, or a JPEG's comment."""
    geotiff: Tags = field(default_factory=dict)

    def stripped(self) -> Metadata:
        return Metadata(self.colour)

    def enlarged(self, across: float, down: float) -> Metadata:
        """For the same scene, paper and ground in more pixels."""
        exif = _resolutions_times(self.exif, across, down)
        if Tag.ExifOffset in exif:
            exif[Tag.ExifOffset] = _resolutions_times(exif[Tag.ExifOffset], across, down)
        return replace(
            self,
            exif=exif,
            dpi=self.dpi and (self.dpi[0] * across, self.dpi[1] * down),
            xmp=self.xmp and _xmp_times(self.xmp, across, down),
            geotiff=_geotiff_times(self.geotiff, across, down),
        )


def read_metadata(path: Path, image: Image.Image, orientation: object) -> Metadata:
    """Of a loaded image, once it is turned by `orientation`."""
    source, info = image.getexif(), image.info
    exif: Tags = {key: source[key] for key in DESCRIPTIVE if key in source}
    if SIZE_IN_DESCRIPTION.search(str(exif.get(Tag.ImageDescription))):
        del exif[Tag.ImageDescription]
    if proper := source.get_ifd(ExifTags.IFD.Exif):
        exif[Tag.ExifOffset] = {key: proper[key] for key in proper.keys() - STALE}
    if place := source.get_ifd(ExifTags.IFD.GPSInfo):
        exif[Tag.GPSInfo] = dict(place)

    # Pillow makes a density up for a JPEG or TIFF that states none.
    states_dpi = image.format in ("PNG", "BMP") or info.get("jfif_unit") or Tag.XResolution in exif
    dpi = tuple(map(float, info.get("dpi", ()))) if states_dpi else ()
    if orientation in SIDEWAYS:
        dpi = dpi[::-1]
        for tags in (exif, exif.get(Tag.ExifOffset, {})):
            for x, y in RESOLUTIONS:
                if x in tags and y in tags:
                    tags[x], tags[y] = tags[y], tags[x]

    text = {
        key: value
        for key, value in getattr(image, "text", {}).items()
        if not (COPIES_IN_TEXT.match(key) or (":" in key and GEOMETRY.search(key)))
    }
    if isinstance(comment := info.get("comment"), bytes):
        text.setdefault("Comment", comment.decode(errors="replace").rstrip("\0"))
    iptc = info.get("photoshop", {}).get(IPTC_RESOURCE) or source.get(Tag.IPTCNAA)
    xmp = info.get("xmp")
    return Metadata(
        read_colour(path, image),
        exif,
        (dpi[0], dpi[1]) if dpi and min(dpi) > 0 else None,
        xmp.encode() if isinstance(xmp, str) else xmp,
        iptc if isinstance(iptc, bytes) else None,
        text,
        {key: source[key] for key in GEOTIFF if key in source},
    )


def _resolutions_times(tags: Tags, across: float, down: float) -> Tags:
    factors: Tags = {
        key: f for pair in RESOLUTIONS for key, f in zip(pair, (across, down), strict=True)
    }
    return {
        key: float(value) * factors[key] if key in factors else value
        for key, value in tags.items()
        if key not in factors or (np.ndim(value) == 0 and 0 < float(value) < 1e8)
    }


def _geotiff_times(tags: Tags, across: float, down: float) -> Tags:
    tags, zoom = dict(tags), np.array([across, down])
    keys = np.reshape(tags.get(GEO_KEYS, ()), (-1, 4)).tolist()
    # Coordinates count from the first pixel's corner or, for points, from its middle, which moves.
    shift = (zoom - 1) / 2 * (list(PIXEL_IS_POINT) in keys)
    if PIXEL_SCALE in tags:
        tags[PIXEL_SCALE] = (*(tags[PIXEL_SCALE][:2] / zoom).tolist(), *tags[PIXEL_SCALE][2:])
    if TIE_POINTS in tags:
        points = np.reshape(tags[TIE_POINTS], (-1, 6)).astype(float)
        points[:, :2] = points[:, :2] * zoom + shift
        tags[TIE_POINTS] = tuple(points.ravel().tolist())
    if TRANSFORMATION in tags:
        matrix = np.reshape(tags[TRANSFORMATION], (4, 4)).astype(float)
        matrix[:, :2] /= zoom
        matrix[:, 3] -= matrix[:, :2] @ shift
        tags[TRANSFORMATION] = tuple(matrix.ravel().tolist())
    return tags


def _xmp_times(packet: bytes, across: float, down: float) -> bytes | None:
    """A panorama's sizes are scaled, and all other geometry is dropped. So is a broken packet."""

    def new_value(node: Any, value: str) -> str | None:
        name, space = node.localName or "", node.namespaceURI or ""
        if "panorama" in space and name.endswith("Pixels"):
            return str(round(float(value) * (across if re.search("Width|Left", name) else down)))
        return None if GEOMETRY.search(name) or ATTACHED.search(space) else value

    def mend(element: Any) -> None:
        for attribute in list(element.attributes.values()):
            if (value := new_value(attribute, attribute.value)) is None:
                element.removeAttribute(attribute.name)
            else:
                attribute.value = value
        for child in [node for node in element.childNodes if node.nodeType == node.ELEMENT_NODE]:
            content = getattr(child.firstChild, "data", "")
            if (value := new_value(child, content)) is None:
                element.removeChild(child)
            elif value != content:
                child.firstChild.data = value
            else:
                mend(child)

    try:
        document = minidom.parseString(packet.rstrip(b"\0"))
        mend(document.documentElement)
        return "".join(node.toxml() for node in document.childNodes).encode()
    except ExpatError, RecursionError, ValueError:
        return None
