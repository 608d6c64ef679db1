"""Prints what pip must install beside GNU Radio: the dependencies, and those of any extras named.

The wheel's build loads it too, for the bound on NumPy.
"""

import subprocess
import sys
import tomllib
from pathlib import Path

_PRINT_NUMPY = """
from importlib.metadata import distributions
print(next((each.version for each in distributions(name="numpy")), ""))
"""


def numpy_bound() -> list[str]:
    """GNU Radio's modules load only under the major version of NumPy that they were built for."""
    # A build and a virtual environment may each hide that NumPy, so ask the Python behind them.
    python = Path(sys.base_prefix, "bin", "python3")
    version = subprocess.check_output([python, "-I", "-c", _PRINT_NUMPY], text=True).strip()
    return [f"numpy=={version.partition('.')[0]}.*"] if version else []


def dynamic_metadata(settings: object, project: object) -> dict[str, list[str]]:
    return {"dependencies": numpy_bound()}


def main() -> None:
    config = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
    project = config["project"]
    extras = project["optional-dependencies"] | {"build": config["build-system"]["requires"]}
    asked = [requirement for name in sys.argv[1:] for requirement in extras[name]]
    print(*project["dependencies"], *numpy_bound(), *asked, sep="\n")


if __name__ == "__main__":
    main()
