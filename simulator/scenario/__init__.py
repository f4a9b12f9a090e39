"""From YAML to a frozen Scenario, and from that to cohorts, segments and parameters."""
