# Its presence marks a U-Boot tree.
