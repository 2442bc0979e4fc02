int sound_part(void) { return 0; }
