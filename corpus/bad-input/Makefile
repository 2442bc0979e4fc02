ifdef CONFIG_NEVER # problem: no
obj-y += options.o
