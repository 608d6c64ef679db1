"""The `skyprint` command. Each command loads what it needs when it runs, so help is quick."""

import contextlib
import os
import sys
from typing import NoReturn

import typer

from ..errors import SkyprintError
from ..outputs.table import printable
from .acars import acars
from .adsb import adsb
from .dashboard import dashboard
from .demo import demo
from .doctor import doctor
from .evaluate import evaluate
from .grc import grc
from .link import link
from .registry import registry
from .simulate import simulate
from .train import train

_INTERRUPTED = 130

app = typer.Typer(
    help="Receive ADS-B and ACARS, and learn when an identity is sent by the wrong transmitter.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, adsb, acars, dashboard, simulate, train, evaluate, doctor, grc):
    app.command()(command)
app.add_typer(link)
app.add_typer(registry, name="registry")


def main() -> NoReturn:
    # Our arrays are small, and a pool of idle threads costs more CPU than it saves.
    for pool in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(pool, "1")
    try:
        _exit(app(sys.argv[1:] or ["--help"], prog_name="skyprint", standalone_mode=False) or 0)
    except (KeyboardInterrupt, typer.Abort):
        _exit(_INTERRUPTED)
    except typer.TyperException as error:
        _fail(error.format_message(), 2)
    except (SkyprintError, ValueError, OSError) as error:
        _fail(str(error), 1)
    except ImportError as error:
        _fail(f"{error}; `skyprint doctor` says what is missing", 1)


def _fail(message: str, status: int) -> NoReturn:
    if message:
        line = " ".join(message.split())
        print(f"skyprint: {line if line.isprintable() else printable(line)}", file=sys.stderr)
    _exit(status)


def _exit(status: int) -> NoReturn:
    # Tearing the interpreter down would wait for a block that is stuck on a pipe.
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(status)
