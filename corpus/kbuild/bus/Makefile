obj-y += builtin.o # expect: object-not-built kbuild only for modules
obj-$(CONFIG_BUS) += ../sideways.o
