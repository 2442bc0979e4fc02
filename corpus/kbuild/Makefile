obj-$(CONFIG_BUS) += bus/ whole.o
obj-y += lib/
obj-$(CONFIG_CORE) += core.o shared.o
obj-$(CONFIG_EXTRA) += shared.o
obj-$(CONFIG_NEVER) += never.o # expect: dead-file kbuild
obj-$(CONFIG_BUS:m=y) += glue.o
obj-$(subst m,y,$(CONFIG_BUS)) += glue.o
obj-$(shell echo y) += maybe.o
CFLAGS_core.o += -DCONFIG_FROM_FLAG

whole-y := $(addprefix parts/,first.o)
include parts/Makefile.inc

hostprogs := tool
