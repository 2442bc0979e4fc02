#include "api.h"

int use_importer(void) { return namespaced(); } /* expect: missing-dependency kbuild namespace SPACE */
MODULE_LICENSE("GPL");
