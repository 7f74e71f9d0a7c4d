"""`playmill audit`: looks for reward hacking in recorded episodes, with no knowledge of the game.

`audit.py` plays a policy and the baselines, and gives their episodes to each detector as an `AuditData`. A detector is
a function that yields `AuditFinding`s. They are in `rewards.py`, `loops.py`, `setups.py` and `actions.py`.
"""
