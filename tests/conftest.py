import gc


def pytest_collection_finish():
    """Thousands of tests and their models live to the end, so the collector need not search them."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
