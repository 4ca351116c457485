"""The benchmark's tasks, and what an algorithm is given of one."""
