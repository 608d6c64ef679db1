"""skyprint demo"""

from typing import Annotated

import typer


def demo(
    json: Annotated[
        bool, typer.Option("--json", help="Print every message and alert as JSON.")
    ] = False,
) -> None:
    """Catch an impostor on each link, in a simulated sky."""
    from .demonstration import demonstrate

    demonstrate(json)
