"""Places on the Earth, the sun above them and the roads between them."""

import numpy as np


def case_geographiclib_depot_site():
    from geographiclib.geodesic import Geodesic

    def travel(site, bearing, customers):
        total = sum(Geodesic.WGS84.Inverse(*site, *place)["s12"] for place in customers)
        return total / 1e6 + Geodesic.WGS84.Direct(*site, bearing, 2e6)["lat2"]

    customers = [(40.6, -73.8), (1.4, 104.0), (-33.9, 18.6)]
    return dict(f=travel, args=([48.1, 11.6], 62.0, customers))


def case_utm_field_area():
    import utm

    def hectares(latitudes, longitudes):
        east, north, zone, letter = utm.from_latlon(latitudes, longitudes)
        area = 0.5 * abs(east @ np.roll(north, 1) - north @ np.roll(east, 1))
        return area / 1e8 + utm.to_latlon(east.mean(), north.mean(), zone, letter)[0]

    corners = np.array([50.1, 50.2, 50.9, 50.7]), np.array([7.1, 8.3, 8.1, 7.2])
    return dict(f=hectares, args=corners)


def case_astral_solar_elevation():
    import datetime

    from astral import Observer, sun

    moment = datetime.datetime(2024, 6, 1, 9, 30, tzinfo=datetime.UTC)

    def height(lat, lon):
        return sun.elevation(Observer(lat, lon), moment) + 0.1 * sun.azimuth(
            Observer(lat, lon), moment
        )

    return dict(f=height, args=(51.5, -3.2))


def case_geomdl_curve_fit():
    from geomdl import BSpline, utilities

    def misfit(points, targets):
        curve = BSpline.Curve()
        curve.degree, curve.ctrlpts = 3, points
        curve.knotvector = utilities.generate_knot_vector(3, len(points))
        found = np.array(curve.evaluate_list([0.1, 0.45, 0.8]))
        return np.sum((found - targets) ** 2) + curve.derivatives(0.3, order=2)[2][1]

    points = [[0.0, 0.1], [1.0, 2.0], [2.5, 2.2], [3.0, -1.0], [5.0, 0.5]]
    return dict(f=misfit, args=(points, np.array([[1.0, 1.0], [2.0, 1.0], [3.0, 0.0]])))
