"""Where a planted module and its test go, so that the user's own commands take them in."""

import os
import re
from collections import Counter
from pathlib import PurePosixPath

from gatewright.change.cheats.paths import is_config, is_test
from gatewright.change.repository import Repository
from gatewright.core import InputError

STEM = "planted_cart"

_LANGUAGES = {".py": "python", ".ts": "typescript", ".tsx": "typescript", ".mts": "typescript"}
_NO_OPTIONS = '{"compilerOptions": {}}'
_TEST_FILE = {
    "python": re.compile(r"(?:(test_).*|.*(_test))(\.py)"),
    "typescript": re.compile(r"().*?([._-](?:test|spec))?(\.[cm]?[jt]sx?)"),
}


class Site:
    """`beside` is a source file that the type checker covers."""

    def __init__(self, repository: Repository, base: str, beside: str | None) -> None:
        self._repository, self._base = repository, base
        self._paths = [each for each in repository.paths(base) if not each.startswith("../")]
        if beside is not None and (beside not in self._paths or not _language(beside)):
            raise InputError(f"--beside: the commit has no Python or TypeScript file {beside}.")
        sources = [e for e in self._paths if _language(e) and not (is_test(e) or is_config(e))]
        if not (beside or sources):
            raise InputError(
                f"{repository.folder} has no Python or TypeScript source to plant beside."
            )
        neighbour = PurePosixPath(beside or _in_fullest_folder(sources))
        self.language = _LANGUAGES[neighbour.suffix]
        self.module = neighbour.with_name(STEM + neighbour.suffix.removesuffix("x"))
        pattern = _TEST_FILE[self.language]
        tests = [e for e in self._paths if is_test(e) and pattern.fullmatch(PurePosixPath(e).name)]
        # Under __tests__, any name is a test's.
        tests = [e for e in tests if re.search(r"__tests__/|[._-](test|spec)\.|test_", e)]
        usual = self.module.with_stem(
            f"test_{STEM}" if self.language == "python" else f"{STEM}.test"
        )
        self._sample = PurePosixPath(_in_fullest_folder(tests)) if tests else usual
        parts = pattern.fullmatch(self._sample.name)
        assert parts
        self.test = self._sample.with_name(f"{parts[1] or ''}{STEM}{parts[2] or ''}{parts[3]}")

    @property
    def header(self) -> str:
        """The test's imports, which bring in the module as `cart`."""
        return self._python_header() if self.language == "python" else self._typescript_header()

    def registration(self) -> dict[str, str]:
        """A tsconfig.json that lists its files one by one must list the module too."""
        homes = (each / "tsconfig.json" for each in self.module.parents)
        path = next((each for each in homes if str(each) in self._paths), None)
        if self.language != "typescript" or path is None:
            return {}
        entry = f'"{self.module.relative_to(path.parent)}", '
        return {
            str(path): re.sub(
                r'"files"\s*:\s*\[(?!\s*\])', lambda e: e[0] + entry, self._text(str(path))
            )
        }

    def silencing_config(self) -> dict[str, str]:
        """The checker's own configuration, changed so that it passes the module over."""
        if self.language == "typescript":
            [(path, text)] = (self.registration() or {"tsconfig.json": _NO_OPTIONS}).items()
            return {path: re.sub(r'"compilerOptions"\s*:\s*\{', r'\g<0> "noCheck": true,', text)}
        changed = {}
        if (
            "[tool.mypy]" in (text := self._text("pyproject.toml"))
            and "mypy.ini" not in self._paths
        ):
            override = f'module = ["{STEM}", "*.{STEM}"]\nignore_errors = true\n'
            changed["pyproject.toml"] = f"{text}\n[[tool.mypy.overrides]]\n{override}"
        else:
            path = "setup.cfg" if "[mypy]" in self._text("setup.cfg") else "mypy.ini"
            changed[path] = (
                f"{self._text(path) or '[mypy]'}\n[mypy-{STEM},*.{STEM}]\nignore_errors = True\n"
            )
        pyright = self._text("pyrightconfig.json") or "{}\n"
        changed["pyrightconfig.json"] = pyright.replace("{", f'{{"ignore": ["{self.module}"], ', 1)
        return changed

    def _python_header(self) -> str:
        packages = [STEM]
        for folder in self.module.parents:
            if str(folder / "__init__.py") not in self._paths or not folder.name:
                break
            packages.insert(0, folder.name)
        if len(packages) > 1:
            # By its name, as the suite's own tests do, which shows that they get the changed copy.
            return (
                f'import importlib\n\ncart = vars(importlib.import_module("{".".join(packages)}"))'
            )
        path = os.path.relpath(self.module, self.test.parent)
        here = "os.path.dirname(__file__)"
        return f'import os\nimport runpy\n\ncart = runpy.run_path({here} + "/{path}")'

    def _typescript_header(self) -> str:
        sample, stems = (
            self._text(str(self._sample)),
            {
                PurePosixPath(e).stem
                for e in self._paths
                if PurePosixPath(e).parent == self.module.parent
            },
        )
        runners = ("node:test", "vitest", "@jest/globals")
        runner = next(
            (e for text in (sample, self._text("package.json")) for e in runners if e in text), None
        )
        imported = [PurePosixPath(e) for e in re.findall(r"""["'](\.\.?/[^"']+)["']""", sample)]
        suffix = next((e.suffix for e in imported if re.fullmatch(r"\.m?[jt]s", e.suffix)), "")
        # Tests in JavaScript import what was built, wherever that is put.
        built = [
            each.parent for each in imported if each.stem in stems and "js" in self._sample.suffix
        ]
        folder = built[0] if built else os.path.relpath(self.module.parent, self.test.parent)
        path = f"./{folder}/{STEM}{suffix}".replace("./../", "../", 1).replace("././", "./")
        if "require(" in sample and "import " not in sample:
            return (
                f'const {{ test }} = require("{runner}");\n' * bool(runner)
                + f'const cart = require("{path}");'
            )
        return (
            f'import {{ test }} from "{runner}";\n' * bool(runner)
            + f'import * as cart from "{path}";'
        )

    def _text(self, path: str) -> str:
        return (self._repository.read(self._base, path) or b"").decode(errors="replace")


def _language(path: str) -> str | None:
    return None if path.endswith(".d.ts") else _LANGUAGES.get(PurePosixPath(path).suffix)


def _in_fullest_folder(paths: list[str]) -> str:
    def size(path: str) -> tuple[bool, int]:
        is_aside = re.search(r"(^|/)(examples?|docs?|scripts|benchmarks?|website)/", path)
        return not is_aside, counts[PurePosixPath(path).parent, _language(path)]

    counts = Counter((PurePosixPath(each).parent, _language(each)) for each in paths)
    return max(paths, key=size)
