def assert_fare(case, got, wanted):
    case.assertEqual(got, wanted)
