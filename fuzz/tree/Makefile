obj-$(CONFIG_A) += main.o
obj-$(CONFIG_LIB) += lib/
