int lib(void)
{
	return 0;
}
EXPORT_SYMBOL(lib);
