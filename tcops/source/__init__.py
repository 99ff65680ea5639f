"""Where analyses come from: users' files and the public services."""

from tcops.settings import Settings
from tcops.source.base import Source


def open_source(settings: Settings) -> Source:
    name = settings.source
    if name == "ecmwf":
        from tcops.source.ecmwf import Ecmwf

        return Ecmwf(settings)
    if name == "gfs":
        from tcops.source.gfs import Gfs

        return Gfs(settings)
    if name == "era5":
        from tcops.source.era5 import Era5

        return Era5(settings)
    from tcops.source.local import LocalSource

    return LocalSource([settings.source])
