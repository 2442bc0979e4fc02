# Its presence marks a Zephyr tree.
