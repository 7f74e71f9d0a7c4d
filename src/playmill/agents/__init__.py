"""Agents, which are whatever chooses actions.

- `agent.Agent` is the protocol that evaluation, the audit and the viewer play with.
- `baselines` holds the agents that need no training, and `policy_agent` the one that plays a trained network.
- `seating` puts agents into the seats of a game for several players, and `keyboard` is the person at one of them.
- `policy.Policy` runs a trained network in a user's own loop. `formats` converts its inputs and outputs.
- `export` writes a trained policy as an ONNX file.
"""
