obj-$(CONFIG_PCI) += pci.o
obj-$(CONFIG_SENSORS) += sensors/
obj-$(CONFIG_SENSORS_SHARED) += sensors/shared.o
obj-$(CONFIG_RADIO) += radio/

obj-$(CONFIG_CODEC) += codec.o
codec-y := codec_core.o
codec-$(CONFIG_CODEC_TRACE) += codec_trace.o # expect: object-not-built kbuild codec.o is built in
codec-$(CONFIG_CODEC_STATS) += codec_stats.o
codec-$(CONFIG_CODEC_DEBUG) += codec_debug.o
codec-$(subst m,y,$(CONFIG_CODEC_FILTER)) += codec_filter.o
