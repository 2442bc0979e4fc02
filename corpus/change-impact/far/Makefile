obj-$(CONFIG_SCATTERED) += half.o
