"""Around the kernel's bundle: its files, writing and sharding it, replay on several cores, and its wording."""
