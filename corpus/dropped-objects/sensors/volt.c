int volt_level;
