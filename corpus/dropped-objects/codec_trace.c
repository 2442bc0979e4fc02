int codec_trace_level;
