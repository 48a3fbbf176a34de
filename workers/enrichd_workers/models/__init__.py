"""Workers that run models on the CPU. Their libraries, the `models` extra, load in `prepare`."""
