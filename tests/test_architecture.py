import ast

import pytest

# Each may import only those before it. Those that share a place may not import each other.
LAYERS = {
    "pixelenv": "version sr_backbones errors settings atomic outputs terminal hardware checkpoint "
    "pth images perception actions task upscaling scoring pictures configs agents api cli "
    "__init__ __main__",
    "pixelenv.agents": "__init__ networks policies runs common sb3 a3c|ppo|backbone",
}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", LAYERS)
def test_imports_run_one_way(root, package):
    places = enumerate(LAYERS[package].split())
    levels = {name: level for level, names in places for name in names.split("|")}
    folder = root.joinpath(*package.split("."))
    parts = [part for part in folder.iterdir() if part.name not in ("__pycache__", "py.typed")]
    assert sorted(part.stem for part in parts) == sorted(levels)
    for part in parts:
        for path in part.resolve().rglob("*.py") if part.is_dir() else [part]:
            for name in imported(path):
                if f"{name}.".startswith(f"{package}."):
                    target = name.removeprefix(package)[1:].partition(".")[0]
                    target = target if target in levels else "api"  # the package's own names
                    allowed = target == part.stem or levels[target] < levels[part.stem]
                    assert allowed, f"{path} imports {name}"
