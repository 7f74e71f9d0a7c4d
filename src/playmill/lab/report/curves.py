from playmill.lab.collection import StoredRun
from playmill.runs import curves
from playmill.runs.curves import POINTS as POINTS


class Curves(curves.Curves):
    @classmethod
    def of(cls, run: StoredRun) -> curves.Curves:
        return cls.read(run.folder.path, run.steps)
