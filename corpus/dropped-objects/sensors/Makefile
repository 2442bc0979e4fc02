obj-$(CONFIG_SENSORS_TEMP) += temp.o # expect: object-not-built kbuild only for modules
obj-$(CONFIG_SENSORS_VOLT) += volt.o
obj-$(CONFIG_SENSORS_FAN) += fan.o
obj-$(CONFIG_SENSORS_LIGHT) += light.o # expect: object-not-built kbuild does not enter sensors/
obj-$(CONFIG_SENSORS_SHARED) += shared.o
obj-$(CONFIG_PCI) += quirks.o
