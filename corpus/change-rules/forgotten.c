int forgotten_level; /* expect: unused-source kbuild forgotten.c */
