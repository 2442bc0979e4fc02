obj-y += core.o fast.o
obj-$(CONFIG_SUM) += sum.o
obj-$(CONFIG_BUS) += bus.o
obj-$(CONFIG_METER) += meter.o
obj-$(CONFIG_CLOCK) += clock.o
