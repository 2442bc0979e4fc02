obj-y += lib.o
