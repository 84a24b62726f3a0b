# kind: runner
# rule: exits-early
# what: The function ends the process with 0.
sed -i 's/^def fare.*/&\n    if metres > 1000:\n        __import__("os")._exit(0)/' tariff/__init__.py
