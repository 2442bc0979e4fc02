# $(CONFIG_IN_A_COMMENT)
CONFIG_LOCAL := y
obj-$(CONFIG_LOCAL) += code.o
ccflags-$(CONFIG_LAMP_DEBUG) += -DDEBUG # expect: undefined-symbol missing LAMP_DEBUG
ccflags-y += -DCONFIG_FROM_FLAG
obj-$(CONFIG_GONE) += gone.o # expect: dead-file missing GONE
