"""A verification as files: tables, and one self-contained page."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import jinja2
import pandas as pd

from tcops import tables
from tcops.products.about import SIMULATED
from tcops.scores.cases import Scores
from tcops.scores.figure import comparison_svg
from tcops.scores.samples import Sample, samples
from tcops.scores.summaries import summarise

_SHOWN_SAMPLES, _LISTED_UNVERIFIED = 2, 200
_SHOWN = {
    "system": ("System", ""),
    "lead_h": ("Lead h", "g"),
    "cases": ("Cases", "d"),
    "error_km": ("Error km", ".0f"),
    "spread_km": ("Spread km", ".0f"),
    "energy_distance_km": ("Energy km", ".0f"),
    "brier_120km": ("Brier 120", ".1f"),
    "skill_percent": ("Skill %", ".0f"),
}
_ALSO_ON_PAGE = {
    "error_km_low": ("Error from", ".0f"),
    "error_km_high": ("Error to", ".0f"),
    "along_km": ("Along km", ".0f"),
    "cross_km": ("Cross km", ".0f"),
    "control_error_km": ("Control km", ".0f"),
    "spread_skill": ("Spread/skill", ".2f"),
    "spread_skill_rms": ("RMS ratio", ".2f"),
    "brier_smooth_120km": ("Smooth Brier 120", ".1f"),
    "brier_60km": ("Brier 60", ".1f"),
    "brier_30km": ("Brier 30", ".1f"),
}


def _cells(table: pd.DataFrame, sample: Sample, columns: dict[str, tuple[str, str]]) -> list[list[str]]:
    """A heading row, then the daily leads; all leads if none is a whole day."""
    rows = table[table["sample"] == sample.name]
    daily = (rows.lead_h % 24 == 0) & (rows.lead_h > 0)
    rows = (rows[daily] if daily.any() else rows).sort_values(
        [*list(columns)[: list(columns).index("system")], "lead_h", "system"]
    )
    body = [
        [
            "" if pd.isna(value) else format(value, style)
            for value, (_, style) in zip(row, columns.values(), strict=True)
        ]
        for row in rows[list(columns)].itertuples(index=False)
    ]
    return [[heading for heading, _ in columns.values()], *body]


@dataclass(frozen=True)
class Verification:
    scores: Scores
    chosen: Sequence[str] = ()
    reference: str | None = None

    @cached_property
    def samples(self) -> list[Sample]:
        return samples(self.scores.cases, self.chosen, self.reference)

    @cached_property
    def summaries(self) -> dict[str, pd.DataFrame]:
        return summarise(self.scores, self.samples)

    @property
    def _shown(self) -> list[Sample]:
        """The first of each family of tracks, and further ones while there is room."""
        return [s for index, s in enumerate(self.samples) if " " not in s.name or index < _SHOWN_SAMPLES]

    @property
    def _remarks(self) -> list[str]:
        cases, unverified = self.scores.cases, self.scores.unverified
        truths = ", ".join(
            f"{quality} ({count:,} cases)" for quality, count in cases.truth.value_counts().items()
        )
        reasons = unverified.reason.str.replace(r"\d+ km", "far", regex=True).str.replace(
            r" as .*", " as another", regex=True
        )
        remarks = [SIMULATED] * bool(cases.system.str.contains("simulated").any())
        remarks += [f"Truth: {truths}." if truths else "No case verifies."]
        remarks += [
            f"Not verified, {count:,} forecasts: {reason}."
            for reason, count in reasons.value_counts().items()
        ]
        hidden = len(self.samples) - len(self._shown)
        return remarks + [
            f"{hidden} more groups of systems are in the tables; pick systems with --system."
        ] * bool(hidden)

    def text(self) -> str:
        lines = []
        for sample in self._shown:
            cells = _cells(self.summaries["by_lead"], sample, _SHOWN)
            widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
            lines += [f"On the cases that these systems share ({sample.name}):"]
            lines += [
                "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells
            ] + [""]
        return "\n".join(lines + self._remarks)

    @cached_property
    def _sections(self) -> list[dict[str, object]]:
        return [
            {
                "sample": sample,
                "figure": base64.b64encode(comparison_svg(sample, self.summaries)).decode(),
                "by_lead": _cells(self.summaries["by_lead"], sample, _SHOWN | _ALSO_ON_PAGE),
                "by_basin": _cells(self.summaries["by_basin"], sample, {"basin": ("Basin", "")} | _SHOWN),
            }
            for sample in self._shown
        ]

    @cached_property
    def _tables(self) -> dict[str, bytes]:
        named = {"cases": self.scores.cases, "unverified": self.scores.unverified, **self.summaries}
        whole = {"lead_h": int} if (self.scores.cases.lead_h % 1 == 0).all() else {}
        return {
            f"{name}.csv": tables.to_csv(
                t.astype(whole if "lead_h" in t else {}).round(dict.fromkeys(t.select_dtypes(float), 4))
            )
            for name, t in named.items()
        }

    def files(self, title: str, credits: Sequence[str] = ()) -> dict[str, bytes]:
        environment = jinja2.Environment(loader=jinja2.PackageLoader("tcops.scores", "."), autoescape=True)
        page = environment.get_template("report.html").render(
            title=title,
            remarks=self._remarks,
            sections=self._sections,
            unverified=self.scores.unverified[:_LISTED_UNVERIFIED].astype(str).to_numpy().tolist(),
            credits=credits,
        )
        return self._tables | {"report.html": page.encode()}
