const unsigned char sum_table[256] = { 1 };
EXPORT_SYMBOL(sum_table);
int sum(const char *text) { return *text; }
EXPORT_SYMBOL(sum);
int sum_all(void) { return 0; }
EXPORT_SYMBOL(sum_all);
