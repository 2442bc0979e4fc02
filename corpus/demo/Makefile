-include .config

obj-y += main.o
obj-$(CONFIG_LAMP) += drivers/lamp.o
obj-$(CONFIG_DIMMER) += drivers/dimmer.o
obj-$(CONFIG_STROBE) += drivers/strobe.o # expect: dead-file missing

CPPFLAGS += -include config.h

demo: $(obj-y)
	$(CC) -o $@ $^
