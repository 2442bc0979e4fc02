obj-y += provider.o
obj-$(CONFIG_IMPORTER) += importer.o
obj-$(CONFIG_STRANGER) += stranger.o
obj-$(CONFIG_PROPRIETARY) += proprietary.o
obj-$(CONFIG_TESTER) += tester.o
obj-$(CONFIG_ALLOWED) += allowed_module.o
allowed_module-y := allowed_main.o allowed_tags.o
