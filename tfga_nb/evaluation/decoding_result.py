"""What `decode` found: tidy tables that print, plot and save themselves."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd

from tfga_nb.base.files import ASSETS, PathLike, atomic_path, write_text
from tfga_nb.base.tables import write_csv
from tfga_nb.evaluation.accuracy import minimal_switch_duration
from tfga_nb.recordings.trial import data_label
from tfga_nb.signals.electrodes import Montage

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLE_NAMES = ("listeners", "accuracy", "group", "responses", "offsets")


@dataclass(frozen=True, eq=False, repr=False)
class Decoding:
    """Every table but `group` has a column `listener`. docs/decoding.md explains the others."""

    listeners: pd.DataFrame
    accuracy: pd.DataFrame
    group: pd.DataFrame
    responses: pd.DataFrame
    offsets: pd.DataFrame
    montage: Montage
    simulated: bool

    @property
    def about(self) -> str:
        return f"{len(self.listeners)} listener{'s' * (len(self.listeners) > 1)}, {data_label(self.simulated)}"

    def to_json(self) -> dict[str, Any]:
        def entry(figures: Any, curve: pd.DataFrame) -> dict[str, Any]:
            by_window = curve.set_index(curve["window_seconds"].astype(str)).drop(columns="window_seconds")
            return {name: None if pd.isna(value) else value for name, value in figures.items()} | by_window.to_dict()

        curves = {name: own.drop(columns="listener") for name, own in self.accuracy.groupby("listener")}
        listeners = self.listeners.set_index("listener").to_dict("index")
        return {
            "data": data_label(self.simulated),
            "listeners": {name: entry(figures, curves[name]) for name, figures in listeners.items()},
            "group": entry(self._group_figures(), self.group),
        }

    def _group_figures(self) -> dict[Any, float]:
        means = self.listeners[["minutes", "r_attended", "r_ignored"]].mean().to_dict()
        return means | {"mesd_seconds": minimal_switch_duration(self.group)}

    def overview(self) -> pd.DataFrame:
        """The table that is printed, as text: a row for each listener, and then the group's."""
        curve = self.group.set_index("window_seconds").filter([1, 2, 5, 10, 30], axis=0)
        right = self.accuracy.pivot_table("accuracy", "listener", "window_seconds")[curve.index]
        rows = [self.listeners.set_index("listener").join(right)]
        if len(self.listeners) > 1:
            rows.append(pd.DataFrame([self._group_figures() | curve["accuracy"].to_dict()], ["mean"]))
        rows.append(curve[["ridge", "chance"]].T.set_axis(["plain ridge", "luck reaches"]))
        columns: dict[Any, tuple[str, str]] = {
            "minutes": ("minutes", ".1f"),
            "r_attended": ("r attended", "z.3f"),
            "r_ignored": ("r ignored", "z.3f"),
            **{seconds: (f"{seconds} s", ".1%") for seconds in curve.index},
            "mesd_seconds": ("MESD (s)", ".1f"),
            "offset_seconds": ("offset (s)", "z.2f"),
        }
        table = pd.concat(rows)
        text = {title: table[name].map(f"{{:{form}}}".format, "ignore") for name, (title, form) in columns.items()}
        return pd.DataFrame(text, dtype=object).fillna("")

    def notes(self) -> list[str]:
        """What a reader should know before trusting the table."""
        doubtful = self.listeners[~self.listeners["verdict"].str.startswith("The EEG tracks")]
        notes = [f"{name}: {verdict}" for name, verdict in zip(doubtful["listener"], doubtful["verdict"], strict=True)]
        if (self.listeners["talkers"] == 1).any():
            notes.insert(0, "Where one talker was heard, the ignored one is the same speech at another time.")
        return notes

    def __repr__(self) -> str:
        heading = f"{self.about}. Held-out tracking, and decisions that are right by the length of their window:"
        return "\n".join([heading, self.overview().to_string(), *self.notes()])

    def figures(self) -> dict[str, "Figure"]:
        """`accuracy`, `tracking`, `responses` and `topographies`."""
        from tfga_nb.evaluation import decoding_figures as draw  # matplotlib and MNE take seconds to load

        return {
            "accuracy": draw.accuracy_curves(self.accuracy, self.group, self.about),
            "tracking": draw.tracking_and_offsets(self.listeners, self.offsets, self.about),
            "responses": draw.response_curves(self.responses, self.about),
            "topographies": draw.topographies(self.responses, self.montage, self.about),
        }

    def _pictures(self) -> dict[str, bytes]:
        pictures = {}
        for name, figure in self.figures().items():
            figure.savefig(file := io.BytesIO(), format="png", dpi=110)
            pictures[name] = file.getvalue()
        return pictures

    def _html(self, pictures: dict[str, bytes], whole_page: bool) -> str:
        template = jinja2.Template((ASSETS / "decoding.html").read_text(encoding="utf-8"), autoescape=True)
        addresses = {name: f"data:image/png;base64,{base64.b64encode(png).decode()}" for name, png in pictures.items()}
        return template.render(result=self, table=self.overview(), pictures=addresses, whole_page=whole_page)

    def _repr_html_(self) -> str:
        return self._html(self._pictures(), whole_page=False)

    def save(self, folder: PathLike) -> Path:
        """Write each table as CSV, each figure as PNG, and one page that needs no other file. Returns the page."""
        check_results_folder(folder)
        pictures, page = self._pictures(), Path(folder, "decoding.html")
        write_text(page, self._html(pictures, whole_page=True))  # first, since it marks the folder as ours
        for name in TABLE_NAMES:
            write_csv(Path(folder, f"{name}.csv"), getattr(self, name).assign(data=data_label(self.simulated)))
        for name, png in pictures.items():
            with atomic_path(Path(folder, f"{name}.png")) as file:
                file.write_bytes(png)
        return page


def check_results_folder(folder: PathLike) -> None:
    """A lab may well have a `listeners.csv` or `responses.csv` of its own."""
    if Path(folder).is_file():
        raise ValueError(f"{folder} is a file; give a folder for the results.")
    taken = [f"{name}.csv" for name in TABLE_NAMES if Path(folder, f"{name}.csv").exists()]
    if taken and not Path(folder, "decoding.html").exists():
        raise ValueError(f"{folder} has a {taken[0]} of your own, which would be lost; choose another folder.")
