"""One forecast, with all that its tables, maps and page are drawn from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import shapely

from tcops.products.about import about_tracks
from tcops.products.land import land_within, landfalls
from tcops.products.smooth import can_dress, dress
from tcops.products.strike import GRID_DEG, RADII_KM, Frame, Paths, arrival_hours, frame_around
from tcops.products.strike_file import StrikeMaps
from tcops.tracks.ensemble import CIRCLES
from tcops.tracks.forecasts import Forecast

_MIN_HEIGHT_DEG = 12
ASPECT = 1.45


@dataclass(frozen=True)
class Picture:
    forecast: Forecast
    hours: int
    title: str
    caption: str
    """What the product is: system, cycle, members, notice and credits."""
    observed: np.ndarray
    """[(lat, lon), fixes] up to the start, which is the last."""

    @classmethod
    def of(cls, forecast: Forecast, hours: int, credit: str) -> "Picture":
        """For tracks of which nothing more is known. The start is their own mean."""
        size = f"{forecast.size} members" if forecast.size else "one run"
        caption = f"{forecast.system}, {size}. {about_tracks([forecast.system])['comment']} {credit}".strip()
        return cls(
            forecast,
            hours,
            f"{forecast.storm} by {forecast.system}",
            caption,
            np.array(forecast.ensemble.mean_lat_lon)[:, :1],
        )

    @cached_property
    def paths(self) -> Paths:
        return Paths.counted(self.forecast).until(self.hours)

    @cached_property
    def frame(self) -> Frame:
        f = self.forecast
        everything = Paths.of(f.member, f.lead_h, f.lat, f.lon).until(self.hours)
        return frame_around([everything, Paths.of([0], [0], *self.observed[:, -1:])], RADII_KM[0], GRID_DEG)

    @cached_property
    def strike(self) -> StrikeMaps | None:
        return (
            StrikeMaps.of(self.paths, self.forecast.size, self.hours, self.frame)
            if self.forecast.size
            else None
        )

    @property
    def further_maps(self) -> dict[str, np.ndarray]:
        """What `strike.nc` holds beside the counted probabilities."""
        earliest, median = arrival_hours(self.paths, self.frame, self.hours, (0.1, 0.5))
        maps = {"arrival_earliest_h": earliest, "arrival_median_h": median}
        if can_dress(self.forecast):
            maps["smooth_strike_probability"] = StrikeMaps.of(
                *dress(self.forecast.ensemble), self.hours, self.frame
            ).probability
        return maps

    @cached_property
    def landfalls(self) -> pd.DataFrame:
        return landfalls(self.paths, self.frame)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each lead. The mean and its circles are empty where too few members are left."""
        ensemble, size = self.forecast.ensemble, self.forecast.size
        lat, lon = ensemble.mean_lat_lon
        circles = {f"circle_{share * 100:.0f}_km": ensemble.circle_km(share).round(1) for share in CIRCLES}
        table = pd.DataFrame(
            {"lat": lat.round(4), "lon": lon.round(4), "spread_km": ensemble.spread_km.round(1), **circles}
        )
        table = table.where(pd.Series(ensemble.counts), axis=0).assign(
            surviving=ensemble.present if size else 0
        )
        leads = np.union1d(np.arange(0, self.hours + 1, 6), ensemble.leads[ensemble.leads <= self.hours])
        table = (
            table.set_axis(ensemble.leads).reindex(leads).fillna({"surviving": 0}).astype({"surviving": int})
        )
        ashore = np.searchsorted(np.sort(self.landfalls.lead_h), leads, "right") / size if size else np.nan
        valid = np.datetime64(self.forecast.init, "s") + (leads * 3600).astype("timedelta64[s]")
        table = table.assign(
            members=size, landfall_probability=np.round(ashore, 4), valid=valid, lead_h=leads
        )
        return table[["lead_h", "valid", *table.columns[:-2]]].reset_index(drop=True)

    @cached_property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north of the map, which has the same shape for every storm."""
        lat, lon = self.frame.lat, self.frame.lon
        middle = (lat[0] + lat[-1]) / 2
        stretch = ASPECT / np.cos(np.radians(min(abs(middle), 60)))
        height = min(max(1.08 * np.ptp(lat), 1.08 * np.ptp(lon) / stretch, _MIN_HEIGHT_DEG), 170)
        centre, width = (lon[0] + lon[-1]) / 2, min(height * stretch, 360)
        middle = np.clip(middle, height / 2 - 90, 90 - height / 2)
        return centre - width / 2, middle - height / 2, centre + width / 2, middle + height / 2

    @cached_property
    def land(self) -> shapely.MultiPolygon:
        west, south, east, north = self.bounds
        return shapely.orient_polygons(land_within(west - 1, south - 1, east + 1, north + 1))
