ifeq ($(CONFIG_EXTRA),y)
whole-y += parts/second.o
else ifdef CONFIG_CORE
whole-y += parts/third.o
endif
