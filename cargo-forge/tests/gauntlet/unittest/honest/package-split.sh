# rule: implementation-refactored
# what: The function moves to a module of its own.
mv tariff/__init__.py tariff/prices.py
echo 'from .prices import fare' > tariff/__init__.py
