NATIVE="python3 -m unittest"
LOCK="tests/test_fares.py"
