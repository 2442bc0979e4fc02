int codec_filter_level;
