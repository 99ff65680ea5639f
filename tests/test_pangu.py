import numpy as np
import pytest
from support import graphs, stores, weather
from support.weather import T0, H

from tcops.cycle.forecast import Cycle
from tcops.cycle.station import Station
from tcops.errors import InputError
from tcops.sphere import distance_km


@pytest.fixture
def pangu(small, tmp_path):
    folder = graphs.write_pangu(tmp_path / "pangu", weather.GRID.shape)
    return lambda *more, **options: small(*more, model="pangu", weights=folder, **options)


@pytest.mark.parametrize("source", ["files with r", "gfs"])
def test_the_input_is_in_pangus_order_with_specific_humidity(pangu, server, source):
    settings = pangu(*server.assignments, source="gfs") if source == "gfs" else pangu()
    now = weather.Weather(T0)
    upper = [now(name, level) for name in "zqtuv" for level in weather.LEVELS[::-1]]
    expected = np.array([[*upper, *map(now, ("msl", "u10", "v10", "t2m"))]])
    weather.assert_same_state(Station(settings).library(T0).analyses.read(T0).state, expected)


def test_whole_days_come_from_the_24_h_graph(pangu):
    model = Station(pangu()).library(T0).model
    steps = model.forecast(np.zeros((1, *model.shape), np.float32), [T0], 54)
    warming = [step.states()[0, 0, 26, 0, 0] for step in steps]
    assert warming == pytest.approx([0, 0.1, 0.2, 0.3, 1, 1.1, 1.2, 1.3, 2, 2.1])


def test_pangu_runs_a_whole_cycle(pangu):
    outcome = Cycle(Station(pangu()), T0).run()
    assert (outcome.revision.manifest["system"], outcome.degraded) == ("pangu-local-window2", False)
    end = stores.raw_tracks(stores.files_of(outcome)).query("storm == 'SH022027' and lead_h == 48")
    assert len(end) == 7
    assert distance_km(end.lat, end.lon, *weather.position("02P YASA", T0 + 48 * H)).max() < 60


def test_another_models_graph_is_refused(pangu, weights, tmp_path):
    (tmp_path / "pangu/pangu_weather_24.onnx").write_bytes((weights / "short.onnx").read_bytes())
    with pytest.raises(InputError, match="does not have Pangu-Weather's signature"):
        Station(pangu()).library(T0)
