import ast

# Each may import only those before it.
LAYERS = [
    "sr_backbones",
    "errors",
    "atomic",
    "terminal",
    "hardware",
    "checkpoint",
    "images",
    "task",
    "upscaling",
    "scoring",
    "pictures",
    "configs",
    "agents",
    "api",
    "cli",
    "__init__",
    "__main__",
]
ABOVE_THE_PACKAGE = LAYERS.index("api")


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way(root):
    parts = [
        part
        for part in (root / "pixelenv").iterdir()
        if part.name not in ("__pycache__", "py.typed")
    ]
    assert sorted(part.stem for part in parts) == sorted(LAYERS)
    for part in parts:
        level = LAYERS.index(part.stem)
        for path in part.resolve().rglob("*.py") if part.is_dir() else [part]:
            for top, _, rest in (name.partition(".") for name in imported(path)):
                target = rest.partition(".")[0]
                if top == "pixelenv":
                    needed = LAYERS.index(target) if target in LAYERS else ABOVE_THE_PACKAGE
                    assert needed <= level, f"{path} imports pixelenv.{rest}"
