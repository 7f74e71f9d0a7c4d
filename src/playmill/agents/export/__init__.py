"""Exports a whole policy as an ONNX file, which takes raw observations and masks, and gives greedy actions.

`onnx_file` joins three stages: `inputs`, the network, and `actions`. An MLP is written by `mlp`, without PyTorch, and
any other network by PyTorch's exporter. All modules but `onnx_file` import the optional `onnx` package.
"""
