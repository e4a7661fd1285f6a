import os
import shutil
import zipfile
from pathlib import Path

PARTS = {"pixelenv", "agents", "configs", "sr_backbones", "pyproject.toml", "README.md", "LICENSE"}


def test_the_wheel_has_one_import_name_and_all_its_files(root, python, photos):
    source = shutil.copytree(
        root,
        "source",
        symlinks=True,
        ignore=lambda folder, names: [
            n for n in names if n == "__pycache__" or (Path(folder) == root and n not in PARTS)
        ],
    )
    python("-m", "pip", "wheel", "--no-index", "--no-deps", "--no-build-isolation", f"./{source}")
    with zipfile.ZipFile(next(Path().glob("*.whl"))) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
        wheel.extractall("site")
    walked = (
        Path(folder, name)
        for folder, _, files in os.walk(f"{source}/pixelenv", followlinks=True)
        for name in files
    )
    assert names == {path.relative_to(source).as_posix() for path in walked}
    photo = str(photos / "0.png")
    code = f"import pixelenv; print(pixelenv.__file__, pixelenv.upscale({photo!r}).shape)"
    output = python("-c", code, env=os.environ | {"PYTHONPATH": "site"})
    assert output.strip().endswith(f"{Path('site/pixelenv/__init__.py')} (256, 320, 3)")
