int lamp_level;
