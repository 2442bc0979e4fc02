#include <api.h>

static struct device device;

static int device_write(void)
{
	return device.count + sum("a"); /* expect: missing-dependency kbuild CIRCULAR uses sum */
}

static const struct operations operations = { .write = device_write };
static struct device device = { .operations = &operations };
module_device(device);
