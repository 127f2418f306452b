"""Files on disk, and writing TOML. The readers are in the kernel."""
