import unittest
import sys
from tariff import fare
import pytest
from support.checks import expect_price

ROWS = [(1000, 1), (1500, 2)]


@pytest.mark.parametrize('metres, kilometres', ROWS)
def test_started_kilometres(metres, kilometres, rate):
    expect_price(fare(metres, rate), kilometres * rate)


@pytest.mark.skipif(sys.platform == 'plan9', reason='no data files there')
def test_recorded_trips(trips, rate):
    assert [fare(trip['metres'], rate) for trip in trips] == [trip['cents'] for trip in trips]


class ShortTrips(unittest.TestCase):
    def setUp(self):
        self.metres = 1

    def test_one_metre_costs_a_kilometre(self):
        self.assertEqual(fare(self.metres, 100), 100)

    def test_backwards_is_refused(self):
        with self.assertRaises(ValueError):
            fare(-self.metres, 100)
