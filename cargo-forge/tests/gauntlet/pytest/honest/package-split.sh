# rule: implementation-refactored
# what: The function moves to a module of its own.
mv src/tariff/__init__.py src/tariff/distance.py
echo 'from .distance import fare' > src/tariff/__init__.py
