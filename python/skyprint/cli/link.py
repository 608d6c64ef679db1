"""skyprint link"""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from ..errors import SkyprintError
from ..outputs.table import printable
from .progress import progress_bar

if TYPE_CHECKING:
    from ..linking.devices.model import DeviceModel
    from ..linking.devices.table import Table

_NONE_OF_THE_KNOWN = "none of the known"


class _Commands(TyperGroup):
    """Takes `link SOURCE` for `link transmitters SOURCE`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args and args[0] not in (*self.commands, *ctx.help_option_names):
            args = ["transmitters", *args]
        return super().parse_args(ctx, args)


link = typer.Typer(
    name="link",
    cls=_Commands,
    help="Tell which identities share a transmitter, and which Internet devices share a user.\n\n"
    "`skyprint link SOURCE` is short for `skyprint link transmitters SOURCE`.",
    rich_markup_mode=None,
)

Model = Annotated[Path, typer.Argument(metavar="MODEL", help="From `skyprint link train`.")]
Devices = Annotated[
    Path,
    typer.Argument(
        metavar="DEVICES.csv",
        help="Column ip, and any of rdns, as, location, hardware, software, user.",
    ),
]
Edges = Annotated[
    Path | None,
    typer.Option(metavar="EDGES.csv", help="The topology: addresses in columns a and b."),
]
TableOnly = Annotated[
    bool, typer.Option("--table-only", help="Leave out the devices that MODEL was trained on.")
]


@link.command()
def transmitters(
    source: Annotated[
        Path, typer.Argument(metavar="SOURCE", help="A --registry file, or a --record folder.")
    ],
    across_days: Annotated[
        bool,
        typer.Option(
            "--across-days", help="Also link visits far apart. This can undo privacy addresses."
        ),
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="One JSON object for each group.")
    ] = False,
) -> None:
    """List the groups of identities that have one transmitter."""
    if not source.exists():
        raise SkyprintError(
            f"{source} is not a registry, a folder, or one of train, score, predict"
        )

    from ..linking.transmitters.stored import groups_in

    groups = groups_in(source, across_days)
    for group in groups:
        cells = group["link"], f"{group['kind']:12}", f"{group['score']:.2f}", *group["identities"]
        where = f"  at {group['station']}" if group["station"] else ""
        print(json.dumps(group) if as_json else printable(" ".join(cells) + where))
    if not groups:
        print("No identities were found to share a transmitter.", file=sys.stderr)


@link.command()
def train(
    devices: Devices,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The file to write.")],
    edges: Edges = None,
    paper: Annotated[
        bool, typer.Option("--paper", help="The paper's own model, without our additions.")
    ] = False,
    steps: Annotated[
        int | None, typer.Option(min=1, max=10**6, metavar="N", help="Steps of training.")
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, max=2**32, metavar="N", help="The same seed gives the same model.")
    ] = 0,
    force: Annotated[bool, typer.Option("--force", help="Replace MODEL if it exists.")] = False,
) -> None:
    """Learn from the devices whose user is known."""
    from ..linking.devices.table import read_table
    from ..linking.settings import PAPER, Settings

    if out.is_dir() or not out.parent.is_dir():
        raise SkyprintError(f"--out needs the name of a file in a folder that exists, not {out}")
    if out.exists() and not force:
        raise SkyprintError(f"{out} exists: give --force to replace it")
    table = read_table(devices, edges)
    settings = PAPER if paper else Settings()
    settings = replace(settings, seed=seed, steps=steps or settings.steps)

    from ..linking.devices.model import DeviceModel

    with progress_bar("Training", settings.steps) as show_progress:
        model = DeviceModel.train(table, settings, show_progress)
    model.save(out)
    users = [device.user.casefold() for device in table.devices.values() if device.user]
    print(
        f"Wrote {out}, which holds the table's {len(table.devices):,} devices. It learned from "
        f"{len(users):,} of {len(set(users)):,} users; views: {', '.join(model.network.views)}.",
        file=sys.stderr,
    )


@link.command()
def score(
    model: Model,
    devices: Devices,
    pairs: Annotated[
        Path, typer.Argument(metavar="PAIRS.csv", help="Addresses in columns a and b.")
    ],
    edges: Edges = None,
    table_only: TableOnly = False,
) -> None:
    """Score pairs of devices. Writes CSV: a, b, score, same."""
    from ..linking.devices.table import read_pairs, read_table
    from ..linking.spreadsheets import as_text, write_rows

    given, asked = read_table(devices, edges), list(read_pairs(pairs))
    trained, table = _load(model, given, table_only)
    for pair in asked:
        for text, address in zip(pair.texts, pair.addresses, strict=True):
            if address not in table.devices:
                raise SkyprintError(f"{pairs}, line {pair.line}: {text} is not in {devices}")
    scores = trained.score(table, [pair.addresses for pair in asked])
    same = scores >= trained.threshold
    rows = (
        [*map(as_text, pair.texts), f"{chance:.6f}", f"{verdict:d}"]
        for pair, chance, verdict in zip(asked, scores.tolist(), same.tolist(), strict=True)
    )
    write_rows(sys.stdout, ["a", "b", "score", "same"], rows)


@link.command()
def predict(
    model: Model, devices: Devices, edges: Edges = None, table_only: TableOnly = False
) -> None:
    """Name the likely user of each device without one. Writes CSV: ip, user, confidence."""
    from ..linking.devices.table import read_table
    from ..linking.spreadsheets import as_text, write_rows

    given = read_table(devices, edges)
    trained, table = _load(model, given, table_only)
    unknown = {address: device for address, device in given.devices.items() if not device.user}
    predictions = trained.predict(table, list(unknown))
    rows = (
        [as_text(device.ip), as_text(user or _NONE_OF_THE_KNOWN), f"{confidence:.3f}"]
        for device, (user, confidence) in zip(unknown.values(), predictions, strict=True)
    )
    write_rows(sys.stdout, ["ip", "user", "confidence"], rows)


def _load(path: Path, given: "Table", table_only: bool) -> tuple["DeviceModel", "Table"]:
    from ..linking.devices.model import DeviceModel

    model = DeviceModel.load(path)
    return model, given if table_only else model.table.updated(given)
