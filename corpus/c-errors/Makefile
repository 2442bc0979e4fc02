-include .config

obj-y += main.o
obj-$(CONFIG_MEMBER) += member.o
obj-$(CONFIG_LOCAL) += local.o
obj-$(CONFIG_INCLUDE) += include.o
obj-$(CONFIG_UNUSED) += unused.o
obj-$(CONFIG_STUB) += stub.o
obj-$(CONFIG_TWIN) += twin.o
obj-$(CONFIG_PROTOTYPE) += prototype.o

CPPFLAGS += -include config.h

image: $(obj-y)
	$(CC) -o $@ $^
