"""ImpactTwin: procurement tasks, each in a clean and a poisoned version."""
