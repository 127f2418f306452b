"""RepeatTwin: planning a run, recording its cases, and surviving whatever interrupts it."""
