#include <api.h>

static int forgets_probe(void)
{
	int first = sum("a"); /* expect: missing-dependency kbuild FORGETS uses sum, which is defined only with SUM */

	return first + sum_all();
}
module_init(forgets_probe);
