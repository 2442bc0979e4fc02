obj-y += generic.o
obj-$(CONFIG_BETA_DRIVER) += beta.o
