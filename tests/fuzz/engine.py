"""Coverage-guided fuzzing of one parser, with atheris.

A target is `fuzz_NAME.py`. Its `seeds(folder)` builds small valid inputs, and its
`read(data, folder)` gives one input to the product. Refusing it is fine; any other exception, a
hang or a sanitiser's report is a finding.
"""

import argparse
import contextlib
import importlib
import logging
import sys
import tempfile
from pathlib import Path

from gnuradio.skyprint import SkyprintError

TARGETS = sorted(
    path.stem.removeprefix("fuzz_") for path in Path(__file__).parent.glob("fuzz_*.py")
)


def load(name):
    return importlib.import_module(f"fuzz_{name}")


def attempt(target, data, folder):
    with contextlib.suppress(SkyprintError, OSError):
        target.read(data, folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=TARGETS)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--corpus", type=Path, default=Path("build/fuzz"), help="kept between runs")
    options, for_libfuzzer = parser.parse_known_args()

    import atheris

    logging.disable()
    sys.path.insert(1, str(Path(__file__).parent.parent))
    corpus = options.corpus.resolve() / options.name
    corpus.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with atheris.instrument_imports(include=["gnuradio"], enable_loader_override=False):
            target = load(options.name)
            # Reading the seeds imports what the product loads late, so that it is watched too.
            for index, seed in enumerate(target.seeds(folder)):
                (corpus / f"seed-{index}").write_bytes(seed)
                attempt(target, seed, folder)
        flags = [f"-max_total_time={options.seconds}", f"-artifact_prefix={corpus}-"]
        flags += [
            "-timeout=60",
            "-len_control=0",
            "-rss_limit_mb=4000",
            "-malloc_limit_mb=2000",
            *for_libfuzzer,
        ]
        atheris.Setup(
            [sys.argv[0], str(corpus), *flags], lambda data: attempt(target, data, folder)
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
