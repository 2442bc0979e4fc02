obj-$(CONFIG_CLOCK) += clock.o
obj-$(CONFIG_TIMER) += timer.o
obj-$(CONFIG_READER) += reader.o
obj-$(CONFIG_VECTOR) += vector.o
obj-$(CONFIG_PAGER) += pager.o
obj-$(CONFIG_PORTED) += ported.o
