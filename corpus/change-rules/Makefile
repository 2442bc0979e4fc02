obj-y += main.o aware.o
obj-$(CONFIG_LAMP) += lamp.o
obj-$(CONFIG_LAMP) += lamp_b.o
obj-$(CONFIG_FAN) += fan.o
obj-$(CONFIG_BELL) += bell.o
obj-$(CONFIG_METER) += meter.o
obj-$(CONFIG_METER_PROBE) += probe.o
obj-$(CONFIG_RING) += ring.o
ccflags-$(CONFIG_BUS_A) += -DHAS_BUS
ccflags-$(CONFIG_BUS_B) += -DHAS_BUS
ccflags-$(CONFIG_BUS_C) += -DHAS_BUS
ccflags-$(CONFIG_BUS_D) += -DHAS_BUS
ccflags-$(CONFIG_BUS_E) += -DHAS_BUS

# CONFIG_ONLY_DESCRIBED
lamps-y := forgotten.o

tables.h:
	sh generate.sh generator.c
