"""The torch learner, which is also the reference for the fused one."""
