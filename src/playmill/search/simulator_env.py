"""Lets Go-Explore's compiled loop play any `Simulator`, through entry points that call back into Python."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from playmill.envs.simulator import Simulator
from playmill.jit.jobs import STATUS_ERROR, STATUS_OK
from playmill.kit.buffers import allocate_buffers
from playmill.kit.entry_points import ENTRY_POINT_PROTOTYPE
from playmill.kit.game import ONGOING


class SimulatorEnv:
    """One env of a simulator, with the buffers and methods of a `kit.SingleEnv`.

    Its state in the buffers is the bytes of the simulator's snapshot, which is restored before each call.
    """

    def __init__(self, simulator: Simulator) -> None:
        simulator.resize(1)
        self._simulator = simulator
        spec = simulator.spec
        arrays = simulator.state_arrays()
        snapshot_dtype = np.dtype([(name, array.dtype, array.shape[1:]) for name, array in arrays.items()])
        self.buffers = allocate_buffers(spec.observation_layout, spec.action_layout, 1, state=snapshot_dtype.itemsize)
        self.buffers.frame_skip = spec.frame_skip
        snapshot = self.buffers.states[0].view(snapshot_dtype)
        self._snapshot = {name: snapshot[name] for name in arrays}  # views of the buffers

        self._error: BaseException | None = None
        self._callbacks: list[Any] = []  # the addresses are valid only while these are alive
        self.buffers.step = self._entry_point(lambda _: self.step(self.buffers.actions[0]))
        self.buffers.potential = self._entry_point(lambda _: self.potential())
        self.buffers.observe = self._entry_point(lambda _: self._observe())
        self.buffers.legal = self._entry_point(self._write_mask)

    def reset(self, seed: int = 0, case: int = -1) -> None:
        self._simulator.set_cases(case)
        self._simulator.reset(np.array([seed], np.uint64))
        self._save()

    def step(self, action: Any, hold: int = 0) -> int:
        """Play an action and return the outcome.

        If the episode ends, the buffers keep the state from before the action, since the simulator has already reset.
        """
        simulator = self._restored()
        if (hold or self.buffers.frame_skip) != simulator.spec.frame_skip:
            raise ValueError(f"This simulator holds each action for {simulator.spec.frame_skip} steps.")
        simulator.step(action)
        outcome = int(simulator.outcomes[0])
        self.buffers.outcomes[0] = outcome
        if outcome == ONGOING:
            self._save()
        else:
            self.buffers.lengths[0] += simulator.spec.frame_skip
        return outcome

    def potential(self) -> float:
        self.buffers.potentials[:] = self._restored().potentials
        return float(self.buffers.potentials[0])

    def take_error(self) -> BaseException:
        """Return the exception that has stopped the compiled loop."""
        error = self._error
        self._error = None
        assert error is not None
        return error

    def _observe(self) -> None:
        self.buffers.observations[:] = self._restored().observations

    def _write_mask(self, slot: int) -> None:
        simulator = self._restored()
        simulator.actions[:] = self.buffers.actions
        simulator.compute_mask(slot)
        self.buffers.masks[:] = simulator.masks

    def _restored(self) -> Simulator:
        self._simulator.restore(self._snapshot)
        return self._simulator

    def _save(self) -> None:
        for name, array in self._simulator.snapshot().items():
            self._snapshot[name][:] = array
        self.buffers.lengths[:] = self._simulator.episode_lengths

    def _entry_point(self, function: Callable[[int], object]) -> int:
        """Return the address of a C callback, which compiled code calls like a rule, and which calls `function`.

        `function` gets the rule's last argument, which for the `legal` rule is the slot.
        """

        def entry_point(buffers: int, first: int, last: int, argument: int) -> int:
            try:
                function(argument)
            except BaseException as error:  # it cannot pass through the compiled loop
                self._error = error
                return STATUS_ERROR
            return STATUS_OK

        callback = ENTRY_POINT_PROTOTYPE(entry_point)
        self._callbacks.append(callback)
        return ctypes.cast(callback, ctypes.c_void_p).value or 0
