import onnx
import pytest
from support.small_models import product_model


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test starts in a folder of its own, which holds m.onnx."""
    monkeypatch.chdir(tmp_path)
    onnx.save(product_model(), "m.onnx")
    return tmp_path
