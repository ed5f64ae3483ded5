import numpy as np
import pytest


def readings(simulate, sensor, **vehicle):
    result = simulate("idle", backend="static", duration=200, sensors=[sensor], **vehicle)
    return result.table(f"sensors/{sensor}")


@pytest.mark.parametrize(("up", "arducopter_hpa"), [(0, 991.80), (5, 991.22)])
def test_the_barometer_agrees_with_arducopters(simulate, up, arducopter_hpa):
    baro = readings(simulate, "baro", position=[0, 0, up])
    assert baro["pressure"].mean() == pytest.approx(arducopter_hpa * 100, abs=3)
    assert baro["pressure"].std() == pytest.approx(1, rel=0.1)
    assert baro["height"].mean() == pytest.approx(up, abs=0.02)


def test_gps_has_the_length_of_a_degree_independent_noise_and_no_fix_under_water(simulate):
    gps = readings(simulate, "gps", position=[815.4, 1110.9, 20])
    # At 43° north a degree is 111,093 m of latitude and 81,541 m of longitude.
    assert [gps["lat"].mean(), gps["lon"].mean()] == pytest.approx([43.0108, -78.7790], abs=5e-6)
    assert gps["alt"].mean() == pytest.approx(200, abs=0.1)
    assert abs(np.corrcoef(gps["east"], gps["north"])[0, 1]) < 0.1
    assert np.isnan(readings(simulate, "gps", position=[0, 0, -5])["lat"]).all()


def test_depth(simulate):
    depth = readings(simulate, "depth", position=[0, 0, -10])
    assert depth["depth"].mean() == pytest.approx(10, abs=0.01)
    assert depth["pressure"].mean() == pytest.approx(2 * 101_325, rel=0.01)
