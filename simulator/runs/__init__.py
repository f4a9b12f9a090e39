"""Running scenarios: the driver, recording, storage, comparison and export."""
