-include .config

obj-y += main.o
obj-$(CONFIG_SUM) += sum.o
obj-$(CONFIG_LAMP) += lamp.o
obj-$(CONFIG_FAN) += fan.o
obj-$(CONFIG_BELL) += bell.o

CPPFLAGS += -include config.h -Werror=implicit-function-declaration

image: $(obj-y)
	$(CC) -o $@ $^
