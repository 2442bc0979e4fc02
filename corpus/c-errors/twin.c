int lamp_count = 2;
int default_level = 2;
