SYM_FUNC_START(clock_fast)
	ret
EXPORT_SYMBOL(clock_fast)
