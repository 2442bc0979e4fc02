# Its presence marks a BusyBox tree.
