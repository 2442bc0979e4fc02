int lamp_b_level;
