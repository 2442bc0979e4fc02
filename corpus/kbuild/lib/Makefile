lib-$(CONFIG_CORE) += twice.o
