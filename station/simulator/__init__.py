"""A PLC, a conveyor, drawn slabs and fault drills, for a line on one PC."""
