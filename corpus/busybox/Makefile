libs-y := libbb/
