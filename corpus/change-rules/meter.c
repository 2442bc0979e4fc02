int meter_level;
