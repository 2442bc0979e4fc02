// SPDX-License-Identifier: GPL-2.0
#include <linux/acpi.h>
#include <linux/io.h>
#include <linux/math64.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/pm.h>

struct lamp {
	void __iomem *registers;
	u64 energy;
	u32 hours;
};

static int lamp_suspend(struct device *dev)
{
	struct lamp *lamp = dev_get_drvdata(dev);

	writel(0, lamp->registers);
	return 0;
}

static DEFINE_SIMPLE_DEV_PM_OPS(lamp_pm_ops, lamp_suspend, NULL);

static int lamp_probe(struct platform_device *pdev)
{
	struct lamp *lamp = devm_kzalloc(&pdev->dev, sizeof(*lamp), GFP_KERNEL);

	if (!lamp)
		return -ENOMEM;
	lamp->registers = devm_platform_ioremap_resource(pdev, 0);
	lamp->energy = readl(lamp->registers);
	lamp->hours = readl(lamp->registers + 8);
	lamp->energy = div_u64(lamp->energy << 20, lamp->hours);
	platform_set_drvdata(pdev, lamp);
	return 0;
}

static struct platform_driver lamp_driver = {
	.probe = lamp_probe,
	.driver = { .name = "lamp", .pm = pm_sleep_ptr(&lamp_pm_ops) },
};
module_platform_driver(lamp_driver);

MODULE_DESCRIPTION("Lamp");
MODULE_LICENSE("GPL");
