from playmill.train.diagnosis import Diagnosis as Diagnosis
from playmill.train.diagnosis import Symptoms as Symptoms
from playmill.train.diagnosis import diagnose as diagnose
