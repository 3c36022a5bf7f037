"""What flipwatch itself costs in time, memory and requests."""
