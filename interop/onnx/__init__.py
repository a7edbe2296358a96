"""ONNX to npu and back. No other code knows protobuf or how opsets differ."""
