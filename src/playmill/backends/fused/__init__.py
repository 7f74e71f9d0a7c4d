"""The fused learner: perceptrons in vector instructions on all cores, without PyTorch."""
