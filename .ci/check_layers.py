"""Checks that imports in src/ run one way. Prints each violation, and exits with 1 if there is any.

A module may import only from the layers after its own, and only by the defining module's path, not
through the re-exports of the crate root. No two files may import each other.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = [
    ["cli"],
    ["viewer"],
    ["report"],
    ["archive"],
    ["components"],
    ["part_search", "duplicates", "clusters", "evaluation"],
    ["models"],
    ["database"],
    ["search"],
    ["describe"],
    ["storage"],
    ["codebook"],
    ["device"],
    ["geometry"],
    ["mesh"],
    ["codes"],
    ["kernel"],
    ["fork", "median_split", "random"],
    ["error"],
]
LAYER_INDEX = {name: index for index, names in enumerate(LAYERS) for name in names}
ModulePath = tuple[str, ...]


def read_code(file: Path) -> str:
    """Returns the source without comments, string literals and its trailing test module."""
    code = re.sub(r"""'\\?"'|"(?:\\.|[^"\\])*"|//[^\n]*""", "", file.read_text(), flags=re.DOTALL)
    return re.split(r"#\[cfg\(test\)\]\s*mod \w+ \{", code)[0]


def expand_use_tree(tree: str) -> Iterator[ModulePath]:
    """Yields each path of a use tree such as `a::{b, c::d}`."""
    group = re.search(r"([\w:]*)\{([^{}]*)\}", tree)
    if group:
        flattened = ",".join(
            group[1] + item.strip() for item in group[2].split(",") if item.strip()
        )
        yield from expand_use_tree(tree[: group.start()] + flattened + tree[group.end() :])
    else:
        yield from (tuple(path.split()[0].split("::")) for path in tree.split(",") if path.strip())


class Crate:
    def __init__(self, source_directory: Path) -> None:
        self.files: dict[ModulePath, Path] = {}
        for file in sorted(source_directory.rglob("*.rs")):
            parts = file.relative_to(source_directory).with_suffix("").parts
            if parts[0] not in ("bin", "lib") and parts[-1] != "tests":
                self.files[parts[:-1] if parts[-1] == "mod" else parts] = file
        self.code = {module: read_code(file) for module, file in self.files.items()}

    def make_absolute(self, module: ModulePath, path: ModulePath) -> ModulePath | None:
        """Returns `None` for a path in another crate."""
        if path[0] == "crate":
            return path[1:]
        if path[0] not in ("self", "super") and (*module, path[0]) not in self.files:
            return None
        parent_count = path.count("super")
        names = [name for name in path if name not in ("self", "super")]
        return (*module[: len(module) - parent_count], *names)

    def find_paths(self, module: ModulePath, pattern: str) -> Iterator[ModulePath]:
        for tree in re.findall(pattern, self.code[module], re.MULTILINE):
            paths = (self.make_absolute(module, path) for path in expand_use_tree(tree))
            yield from (path for path in paths if path)

    def find_reexports(self, module: ModulePath) -> Iterator[ModulePath]:
        return self.find_paths(module, r"^pub\S* use ([^;]+);")

    def find_imports(self, module: ModulePath) -> Iterator[ModulePath]:
        yield from self.find_paths(module, r"^\s*use ([^;]+);")
        yield from self.find_paths(module, r"(?<!use )\bcrate(?:::\w+)+")

    def find_defining_module(self, path: ModulePath) -> ModulePath:
        length = max(
            length for length in range(len(path) + 1) if not length or path[:length] in self.files
        )
        module = path[:length]
        if module and length < len(path):
            for reexport in self.find_reexports(module):
                if reexport[-1] == path[length]:
                    return self.find_defining_module(reexport)
        return module


def find_violations(crate: Crate) -> Iterator[str]:
    dependencies = set()
    for module, file in crate.files.items():
        imports = list(crate.find_imports(module))
        for path in [*imports, *crate.find_reexports(module)]:
            if path[0] not in LAYER_INDEX:
                yield f"{file}: import crate::{path[0]} from the module that defines it"
            elif path[0] != module[0] and LAYER_INDEX[path[0]] <= LAYER_INDEX[module[0]]:
                yield f"{file}: layer {module[0]} must not import layer {path[0]}"
        dependencies |= {(module, crate.find_defining_module(path)) for path in imports}
    for first, second in dependencies:
        if first < second and (second, first) in dependencies:
            yield f"{crate.files[first]} and {crate.files[second]} import each other"


def main() -> int:
    violations = sorted(set(find_violations(Crate(Path("src")))))
    for violation in violations:
        print(violation)
    return int(bool(violations))


if __name__ == "__main__":
    sys.exit(main())
