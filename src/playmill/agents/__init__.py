"""Agents, which are whatever chooses actions.

- `agent.Agent` is the protocol that evaluation, the audit and the viewer play with.
- `baselines` holds the agents that need no training, and `policy_agent` the one that plays a trained network.
- `policy.Policy` and `export` take a trained network out of playmill, into a user's own loop or an ONNX file.
"""
