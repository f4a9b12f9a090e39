"""The example scenarios, installed as `simulator.examples`."""
