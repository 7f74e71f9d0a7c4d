"""Agents, which are whatever chooses actions.

- `agent.Agent` is the protocol that evaluation, the audit and the viewer play with.
- `baselines` holds the agents that need no training, and `policy_agent` the one that plays a trained network.
- `policy.Policy` takes a trained network into a user's own loop, with the help of `formats`, and `export` into ONNX.
"""
