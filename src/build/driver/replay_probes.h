/*
 * Prepended to scripts/kconfig/preprocess.c. $CORONER_PROBES names a file of commands and their
 * outputs, each terminated by NUL. conf runs only the $(shell,...) commands that are not in it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int coroner_is_replayed;

/* Returns the recorded output of command, or NULL. */
static char *coroner_find_output(const char *command)
{
	static char table[1 << 20];
	static size_t size;
	const char *path = getenv("CORONER_PROBES");
	FILE *file = path && !size ? fopen(path, "rb") : NULL;
	char *entry, *output;

	if (file) {
		size = fread(table, 1, sizeof(table) - 2, file);
		if (!feof(file))
			size = 0;
		fclose(file);
	}
	for (entry = table; entry < table + size; entry = output + strlen(output) + 1) {
		output = entry + strlen(entry) + 1;
		if (!strcmp(entry, command))
			return output;
	}
	return NULL;
}

static FILE *coroner_popen(const char *command, const char *mode)
{
	char *output = coroner_find_output(command);

	coroner_is_replayed = output != NULL;
	if (!output)
		return popen(command, mode);
	return *output ? fmemopen(output, strlen(output), mode) : fopen("/dev/null", mode);
}

static int coroner_pclose(FILE *stream)
{
	return coroner_is_replayed ? fclose(stream) : pclose(stream);
}

#define popen coroner_popen
#define pclose coroner_pclose
#line 1
