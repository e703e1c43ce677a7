"""From a recording to the attended talker: extract, calibrate, follow, live use and ONNX export."""
