"""Matching each truth with its input, by their names, their folders and their sizes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from pixelenv.errors import PixelenvError
from pixelenv.images.opening import read_header
from pixelenv.images.sources import Location, find_images
from pixelenv.outputs import identity

# How public data sets mark the two sides, as in Canon_001_HR and Canon_001_LR4, or 0801x4m.
TRUTH_WORDS = "hr|hq|gt|high|truths?|targets?|clean|sharp|original|ref"
INPUT_WORDS = "lr|lq|low|inputs?|noisy|blur|bicubic|bic|bi"
SIDE_WORD = re.compile(rf"({TRUTH_WORDS}|{INPUT_WORDS})*(x?\d|\dx)?(?<!^\d)")


def find_truths(source: Location, inputs: Location | None, scale: int) -> list[Path]:
    """A folder's images, less their inputs, which may lie among them or in a subfolder."""
    if inputs is None:
        return find_images(source)
    found = find_images(source, outside=Path(inputs).expanduser())
    if identity(source) != identity(inputs):
        return found
    return [path for path in found if len(list(_names(path, INPUT_WORDS, scale))) == 1] or found


def find_partners(truths: Sequence[Path], inputs: Location, scale: int) -> list[Path]:
    """Each truth's input. An input serves one truth."""
    root, own = Path(inputs).expanduser(), set(map(identity, truths))
    by_place: dict[tuple[str, tuple[str, ...]], list[Path]] = defaultdict(list)
    found = find_images(inputs)
    for path in [path for path in found if identity(path) not in own] or found:
        place = _folders(path.parent.relative_to(root)) if root.is_dir() else ()
        for name in _names(path, INPUT_WORDS, scale):
            by_place[name, place].append(path)

    served: dict[Path, Path] = {}
    for truth in truths:
        # The input's folders within `inputs` are the last of the truth's, the more the better.
        place = _folders(truth.absolute().parent)
        tried = (
            by_place.get((name, place[start:]))
            for name in _names(truth, TRUTH_WORDS)
            for start in range(len(place) + 1)
        )
        partner = _the_one(truth, next(filter(None, tried), []), inputs, scale)
        if (other := served.setdefault(partner, truth)) != truth:
            raise PixelenvError(f"{partner} would be the input of both {other} and {truth}")
    return list(served)


def _names(path: Path, words: str, scale: int | None = None) -> Iterator[str]:
    """Its stem, then what is left as each mark of its side is taken off."""
    zoom = rf"|[-_. ]?x{scale}[mdw]?$|[-_. ]{scale}x$" if scale else ""
    mark = re.compile(rf"([-_. ]|(?<=\d))({words})+(_?{scale or 1})?${zoom}|^({words})[-_ ]")
    name, count = _plain(path.stem), 1
    while count and name:
        yield name
        name, count = mark.subn("", name, count=1)


def _folders(path: Path) -> tuple[str, ...]:
    """Without the words that name a side, so `train_LR_bicubic/X4` is as `train_HR`."""
    parts = (re.split("[-_. ]", _plain(part)) for part in path.parts)
    names = ("_".join(w for w in words if not SIDE_WORD.fullmatch(w)) for words in parts)
    return tuple(filter(None, names))


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _the_one(truth: Path, candidates: Sequence[Path], inputs: Location, scale: int) -> Path:
    if not candidates:
        raise PixelenvError(f"{truth} has no input of its name and subfolder in {inputs}")
    large, sizes = read_header(truth), {path: read_header(path) for path in candidates}
    wanted = (large.height // scale, large.width // scale)
    fitting = [path for path, small in sizes.items() if (small.height, small.width) == wanted]
    if not fitting:
        path, small = next(iter(sizes.items()))
        raise PixelenvError(
            f"{path} is {small.width}x{small.height} and {truth} is "
            f"{large.width}x{large.height}: they are not a pair at x{scale}"
        )
    exact = [path for path in fitting if path.name == truth.name]
    partner, *others = exact or fitting
    if others:
        raise PixelenvError(f"both {partner} and {others[0]} could be the input of {truth}")
    return partner
