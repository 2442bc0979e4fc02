int pci_level;
