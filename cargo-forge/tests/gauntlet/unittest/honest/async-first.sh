# rule: tests-reordered
# what: The last class comes first.
python3 - <<'END'
from pathlib import Path

file = Path("tests/test_fares.py")
head, fares, last = file.read_text().split("\nclass ")
file.write_text("\nclass ".join([head, last, fares]))
END
