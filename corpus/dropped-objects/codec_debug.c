int codec_debug_level;
