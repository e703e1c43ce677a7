"""Who was attended, for the formats that do not say."""

import re
from pathlib import Path

from tfga_nb.base.files import PathLike
from tfga_nb.recordings.sheet import column_name, read_sheet
from tfga_nb.recordings.table import SIDES, side_of


def plain_label(name: str) -> str:
    """The same for `1`, `S1`, `sub-01` and `dataSub1`."""
    return re.sub(r"^(sub-|(datasub|subject|sub|s|trial)[ _]?(?=\d))?0*(?=.)", "", name.casefold())


class Attended:
    """From `a`, `b`, or a table with the column `attended`. A row without a listener or a trial is for all of them."""

    def __init__(self, given: PathLike | None) -> None:
        self.given, self.sides = given, dict[tuple[str, ...], int]()
        if column_name(str(given)) in SIDES:
            self.sides["", ""] = SIDES[column_name(str(given))]
        elif given:
            for cells in read_sheet(Path(given), ["attended"]):
                key = tuple(plain_label(cells.optional(column) or "") for column in ("listener", "trial"))
                if self.sides.setdefault(key, side_of(cells)) != side_of(cells):
                    raise cells.error("attended", "an earlier row says otherwise for the same listener and trial")

    def side(self, listener: str, trial: str) -> int:
        who, which = plain_label(listener), plain_label(trial)
        for key in [(who, which), (who, ""), ("", which), ("", "")]:
            if key in self.sides:
                return self.sides[key]
        if self.given:
            raise ValueError(f"{self.given} does not say who was attended in trial {trial} of {listener}; add a row.")
        raise ValueError(
            f"Trial {trial} of {listener} has two talkers, and its files do not say who was attended; give --attended "
            "a, --attended b, or --attended TABLE.csv with the columns listener, trial and attended."
        )
