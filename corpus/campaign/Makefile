-include .config

obj-y += main.o
obj-$(CONFIG_WIND) += wind.o
obj-$(CONFIG_DISPLAY) += display.o
obj-$(CONFIG_RADIO) += radio.o
obj-$(CONFIG_CHECKSUM) += checksum.o
manual-$(CONFIG_MANUAL) += manual.txt

CPPFLAGS += -include config.h -Werror=implicit-function-declaration

all: station $(manual-y)

station: $(obj-y)
	$(CC) -o $@ $^

manual.txt:
	station-typeset > $@
