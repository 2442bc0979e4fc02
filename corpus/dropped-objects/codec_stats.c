int codec_stats_level;
