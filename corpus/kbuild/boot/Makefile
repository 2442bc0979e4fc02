targets += twice.o
$(obj)/%.o: $(srctree)/lib/%.c
	$(call cmd,cc)
