# Created by `cargo forge init`. Fixtures of your own are welcome here.


def pytest_addhooks(pluginmanager: object) -> None:
    """Fail the run if a test locked by `cargo forge` was tampered with."""
    import pathlib
    import runpy

    here = pathlib.Path(__file__).parent
    shim = runpy.run_path(str(here / "../.forge/pytest/forge_pytest.py"))
    shim["attach"](pluginmanager, here)
