"""`playmill audit`: looks for reward hacking in recorded episodes, with no knowledge of the game.

`audit.py` plays a policy and the baselines, and gives their episodes to each detector as an `AuditData`. A detector is
a function that yields `AuditFinding`s. The detectors are in `rewards.py`, `loops.py`, `setups.py` and `actions.py`.

A trace holds the recorded episodes of one agent. An action is made of slots, each of which is one discrete choice among
options, or one real number.
"""
