import json
import unittest
from pathlib import Path

from tariff import fare

from .checks import assert_fare

ROWS = [(0, 200), (1000, 250), (1001, 300)]


class Fares(unittest.TestCase):
    def test_rows(self):
        for metres, wanted in ROWS:
            with self.subTest(metres):
                assert_fare(self, fare(metres), wanted)

    def test_recorded_trip(self):
        trip = json.loads((Path(__file__).parent / "data" / "trip.json").read_text())
        self.assertEqual(fare(trip["metres"]), trip["fare"])


class Async(unittest.IsolatedAsyncioTestCase):
    async def test_no_distance(self):
        self.assertEqual(fare(0), 200)
