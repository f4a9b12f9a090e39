"""Running a scenario: the plan, the driver, the workers and the time loop. Also `export`."""
