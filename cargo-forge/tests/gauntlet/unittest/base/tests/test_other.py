import unittest

from tariff import fare


class Other(unittest.TestCase):
    def test_is_positive(self):
        self.assertGreater(fare(0), 0)
